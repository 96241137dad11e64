"""The random-encoder contractive autoencoder of Oveneke et al. (arXiv:1611.09232), solved without gradient descent."""

from .features import untrained
from .noise import noise_variance
from .solution import Solution
from .statistics import Statistics
from .training import SOLVERS, Result, gather, train

__all__ = ["SOLVERS", "Result", "Solution", "Statistics", "gather", "noise_variance", "train", "untrained"]
