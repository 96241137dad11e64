"""The one path from a source to a run folder, for every kind of model."""

from functools import partial
from pathlib import Path

import msgspec

from ..errors import UserError
from ..observer import QUIET, Observer
from . import checkpoints, devices
from .checkpoints import Saved
from .devices import Team
from .fitting import Trained, fit
from .folder import FILES
from .journal import Journal
from .plans import Order, Plan, differences, make_plan
from .run import Run, load_run
from .workspace import Destination, open_workspace


def train(order: Order, destination: Destination, observer: Observer = QUIET) -> Run | None:
    """Train or resume a run, with the other workers if there are any. Only the chief writes it, and returns it."""
    with devices.join(observer) as team:
        if not team.is_chief:
            _assist(order, team, observer)
            return None
        with open_workspace(destination, list(FILES), checkpoints.has_progress, observer) as workspace:
            saved = checkpoints.find(workspace.folder, order.kind.name) if workspace.is_resumed else None
            # The others need not see the chief's disk.
            team.from_chief(msgspec.msgpack.encode(saved))
            plan = make_plan(order, observer, saved.request if saved else None, workspace.claim)
            team.require_same(plan.request)
            require_same_run(workspace.claim.folder, saved, plan)
            workspace.begin()
            train_into(workspace.folder, plan, saved, team, observer)
        return load_run(workspace.claim.folder)


def train_into(folder: Path, plan: Plan, saved: Saved | None, team: Team, observer: Observer) -> None:
    """Bring the run in a folder to its end, from the start or from where it was `saved`."""
    if saved and not saved.checkpoint:
        observer.say("The run is already finished.")
        return
    journal = Journal(folder)
    on_epoch = partial(journal.save_epoch, checkpoints.Header(plan.kind.name, plan.request))
    journal.finish(fit(plan, team, observer, saved.state if saved else None, on_epoch))


def save(trained: Trained, destination: Destination) -> None:
    """Write a run that was trained in memory."""
    with open_workspace(destination, list(FILES), checkpoints.has_progress, QUIET) as workspace:
        workspace.begin()
        Journal(workspace.folder).finish(trained)


def require_same_run(folder: Path, saved: Saved | None, plan: Plan) -> None:
    if saved and (found := differences(saved.request, plan.request)):
        raise UserError(
            f"cannot resume {folder}: {'; '.join(found)}. "
            "Repeat the original command, or start again with --overwrite in place of --resume"
        )


def _assist(order: Order, team: Team, observer: Observer) -> None:
    saved = msgspec.msgpack.decode(team.from_chief(b""), type=Saved | None)
    plan = make_plan(order, observer, saved.request if saved else None)
    team.require_same(plan.request)
    if saved is None or saved.checkpoint:
        fit(plan, team, observer, saved.state if saved else None)
