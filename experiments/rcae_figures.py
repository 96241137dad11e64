"""``python -m experiments.rcae_figures``, which is ``cae rcae-figures``."""

from .commands import application, rcae_figures

if __name__ == "__main__":
    application.script(rcae_figures.main)
