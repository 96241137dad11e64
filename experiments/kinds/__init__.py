"""One small file for each kind of model, and under them the one typed record of a run."""

from .kind import Kind
from .rcae import Rcae
from .scae import Scae

KINDS: dict[str, type[Kind]] = {kind.name: kind for kind in (Scae, Rcae)}
