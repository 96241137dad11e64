"""The ``cae`` command: the list of its subcommands."""

from .commands import (
    application,
    benchmark,
    compare,
    encode,
    probe,
    rcae_figures,
    reconstruct,
    score,
    train_rcae,
    train_scae,
)

app = application.application(
    help="Train convolutional autoencoders, and use them on your own images.", no_args_is_help=True
)
train = application.application(help="Train a model and write a run folder.", no_args_is_help=True)
app.add_typer(train, name="train")
train.command("scae")(train_scae.main)
train.command("rcae")(train_rcae.main)
app.command("compare")(compare.main)
app.command("rcae-figures")(rcae_figures.main)
app.command("encode")(encode.main)
app.command("reconstruct")(reconstruct.main)
app.command("score")(score.main)
app.command("probe")(probe.main)
app.command("benchmark")(benchmark.main)


def run(arguments: application.Arguments) -> int:
    """Run a command in this process, and return its exit status."""
    return application.run(app, arguments, "cae")


def main() -> None:
    application.main(app, "cae")
