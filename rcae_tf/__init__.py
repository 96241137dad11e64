"""The random-encoder contractive autoencoder of Oveneke et al. (arXiv:1611.09232), solved without gradient descent."""

from . import backend  # noqa: F401 (first, so that it meets a wrong backend before anything else imports Keras)
from .errors import InputValueError
from .evaluation import predictor, relative_errors
from .features import untrained
from .images import Images
from .noise import noise_variance
from .solution import Solution
from .statistics import Statistics
from .training import SOLVERS, Result, gather, train

__all__ = [
    "SOLVERS",
    "Images",
    "InputValueError",
    "Result",
    "Solution",
    "Statistics",
    "gather",
    "noise_variance",
    "predictor",
    "relative_errors",
    "train",
    "untrained",
]
