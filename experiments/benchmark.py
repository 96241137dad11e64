"""``python -m experiments.benchmark``, which is ``cae benchmark``."""

from .commands import application, benchmark

if __name__ == "__main__":
    application.script(benchmark.main)
