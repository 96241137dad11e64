"""A LeNet-style stacked convolutional autoencoder, trained pair by pair or end to end."""

# First, so that a wrong Keras backend is named before anything else imports Keras.
from rcae_tf import InputValueError

from .architecture import build, default_filters, untrained
from .freezing import PairwiseFreezing
from .inference import predict, predictor
from .recipes import default_epochs
from .state import Epoch, State
from .trainer import Trainer
from .training import DEFAULT_STRATEGY, Result, train

__all__ = [
    "DEFAULT_STRATEGY",
    "Epoch",
    "InputValueError",
    "PairwiseFreezing",
    "Result",
    "State",
    "Trainer",
    "build",
    "default_epochs",
    "default_filters",
    "predict",
    "predictor",
    "train",
    "untrained",
]
