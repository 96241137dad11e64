"""``python -m experiments.compare``, which is ``cae compare``."""

from .commands import application, compare

if __name__ == "__main__":
    application.script(compare.main)
