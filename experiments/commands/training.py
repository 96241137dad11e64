"""What every ``cae train`` command does once its options are parsed."""

from ..reports.training import quality_table
from ..runs.folder import REPORT
from ..runs.plans import Order
from ..runs.training import train
from ..runs.workspace import Destination
from .terminal import TERMINAL


def train_and_tell(order: Order, destination: Destination) -> None:
    run = train(order, destination, TERMINAL)
    if run and run.folder:
        TERMINAL.show(quality_table(run.record))
        TERMINAL.say(run.traits.finding(run.record))
        TERMINAL.say(f"The run is in {run.folder}; open {run.folder / REPORT}.")
