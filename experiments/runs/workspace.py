"""Where resumable work is done, so that an old result stays usable until its replacement is whole."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..observer import Observer
from ..storage.claims import DRAFT, OVERWRITE_HINT, Claim, claim_folder
from ..storage.paths import PathName, locate

RESUME_HINT = "pass --resume to go on with that run, --overwrite to replace it, or choose another --out"


@dataclass(frozen=True)
class Destination:
    """A command's `--out`, and what it may do with what is there. `resume` is None for work that never can."""

    out: PathName
    overwrite: bool = False
    resume: bool | None = None


@dataclass(frozen=True)
class Workspace:
    """`folder` is the claimed folder itself, or its draft if an old result is in the way."""

    claim: Claim
    folder: Path
    is_resumed: bool

    def begin(self) -> None:
        """Drop the draft of an earlier attempt that is not being resumed. Call it late: bad input must cost nothing."""
        if not (self.is_resumed and self.folder == self.claim.draft):
            self.claim.discard_draft()


@contextmanager
def open_workspace(
    destination: Destination, patterns: list[str], has_progress: Callable[[Path], bool], observer: Observer
) -> Iterator[Workspace]:
    """Claim the destination, and publish the work if the block succeeds.

    Args:
        patterns: glob patterns of the files that make up a result.
        has_progress: whether a folder holds work that can be resumed.
    """
    out, is_resumable = locate(destination.out), destination.resume is not None
    started = [folder for folder in (out / DRAFT, out) if is_resumable and has_progress(folder)]
    is_resumed = bool(destination.resume and started)
    hint = RESUME_HINT if started else OVERWRITE_HINT
    with claim_folder(out, patterns, overwrite=destination.overwrite or is_resumed, hint=hint) as claim:
        # A first run trains in place, where TensorBoard finds it. One that cannot resume must fail without trace.
        is_in_place = is_resumable and not claim.existing()
        folder = started[0] if is_resumed else out if is_in_place else claim.draft
        try:
            yield Workspace(claim, folder, is_resumed)
            if folder == claim.draft:
                claim.publish()
        except KeyboardInterrupt:
            if is_resumable and has_progress(folder):
                observer.warn("interrupted; repeat the command with --resume to go on from the last finished epoch")
            raise
        finally:
            if not has_progress(claim.draft):
                claim.discard_draft()
