"""The fast path: recognises runs of stock layers, and computes the same function with faster kernels."""

from .network import Network, forward

__all__ = ["Network", "forward"]
