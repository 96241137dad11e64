"""Claims a command's ``--out`` before the work starts, and replaces what is there only with a whole result.

A result is written in a hidden draft folder. Renaming that folder is the moment at which it takes the place of the old
result; its files are then moved in. If the process dies among those moves, `current` still finds every new file, and
the next claim finishes the job.
"""

import errno
import glob
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import filelock

from ..errors import UserError
from .files import TEMPORARY, flush, remove_empty
from .paths import PathName, identity, locate

DRAFT, FINISHED, LOCK = ".unfinished", ".finished", ".lock"
OVERWRITE_HINT = "pass --overwrite to replace it, or choose another --out"


@dataclass
class Claim:
    """A locked folder, and the files in it that a command writes.

    Attributes:
        prefix: starts the names of the hidden files, where several commands may each write a file in one folder.
        patterns: glob patterns of the claimed files.
    """

    folder: Path
    overwrite: bool
    hint: str = OVERWRITE_HINT
    prefix: str = ""
    patterns: list[str] = field(default_factory=list)

    @property
    def draft(self) -> Path:
        return self.folder / (self.prefix + DRAFT)

    def add(self, names: Iterable[str]) -> None:
        """Check and claim more files, by their exact paths within the folder."""
        self.add_patterns(map(glob.escape, names))

    def add_patterns(self, patterns: Iterable[str]) -> None:
        self.patterns += patterns
        for path in self.existing():
            if path.is_dir():
                raise UserError(f"{path} is a folder, where this command writes a file; choose another --out")
            if not self.overwrite:
                raise UserError(f"{path} already exists; {self.hint}")

    def protect(self, inputs: Iterable[Path]) -> None:
        """Refuse to go on if the command reads a claimed file, under whatever name."""
        claimed = {identity(path): path for path in self.existing() if path.exists()}
        for path in inputs if claimed else ():
            if clash := claimed.get(identity(path)):
                raise UserError(f"--out would write over {clash}, which this command reads; choose another --out")

    def keep_out_of(self, read: Iterable[Path], names: Iterable[str]) -> None:
        """Refuse to put files in or below a folder that is read, where they would later be taken for data."""
        folders = set(read)
        for parent in {(self.folder / name).parent for name in names}:
            if folders.intersection((real := parent.resolve(), *real.parents)):
                raise UserError(f"--out would put images in {parent}, which this command reads; choose another --out")

    def existing(self) -> list[Path]:
        # Unlike Path.glob, this looks a plain name up without listing its folder.
        found = (glob.glob(pattern, root_dir=self.folder) for pattern in self.patterns)  # noqa: PTH207
        return [self.folder / name for names in found for name in sorted(names)]

    @contextmanager
    def replacing(self, *, durable: bool = True) -> Iterator[Path]:
        """Yield an empty folder, whose files replace the claimed ones if the block succeeds."""
        self.discard_draft()
        self.draft.mkdir()
        try:
            yield self.draft
            self.publish(durable=durable)
        finally:
            self.discard_draft()

    def discard_draft(self) -> None:
        shutil.rmtree(self.draft, ignore_errors=True)

    def publish(self, *, durable: bool = True) -> None:
        """Put the draft's files in the place of all the claimed ones. `durable` waits for the disk first."""
        new = _files_in(self.draft)
        for parent in {name.parent for name in new}:
            (self.folder / parent).mkdir(parents=True, exist_ok=True)
        for name in new if durable else ():
            flush(self.draft / name)
        replaced = {self.folder / name for name in new}
        # A record says that the files beside it are whole, so the old one goes first.
        outdated = [path for path in self.existing() if path not in replaced or _is_record(path)]
        self.draft.rename(self.folder / (self.prefix + FINISHED))
        try:
            for path in sorted(outdated, key=_is_record, reverse=True):
                path.unlink(missing_ok=True)
        finally:
            self.settle()
        for path in outdated:
            remove_empty(parent for parent in path.parents if self.folder in parent.parents)

    def settle(self) -> None:
        """Move a finished result's files into place, records last."""
        finished = self.folder / (self.prefix + FINISHED)
        for name in sorted(_files_in(finished), key=_is_record):
            (finished / name).move(self.folder / name)
        shutil.rmtree(finished, ignore_errors=True)


def current(folder: Path, name: str) -> Path:
    """Return the path of a file of the latest whole result in a folder."""
    waiting = folder / FINISHED / name
    return waiting if waiting.exists() else folder / name


@contextmanager
def claim_folder(
    out: PathName, patterns: Iterable[str] = (), *, overwrite: bool = False, hint: str = OVERWRITE_HINT
) -> Iterator[Claim]:
    """Check and lock a folder for as long as a command runs. A new folder that stays empty is removed again.

    Args:
        patterns: glob patterns of the files that the command writes in it.
        overwrite: allow those files to exist.
        hint: the advice given when one does.
    """
    claim = Claim(locate(out), overwrite, hint)
    with _held(claim, claim.folder):
        claim.add_patterns(patterns)
        yield claim


@contextmanager
def claim_file(out: Path, suffix: str, *, overwrite: bool = False) -> Iterator[Claim]:
    """Check and lock one located file, which must end in `suffix`. `Claim.add` claims others beside it."""
    if out.suffix.lower() != suffix:
        raise UserError(f"--out must be a file whose name ends in {suffix}; got {out}")
    claim = Claim(out.parent, overwrite, prefix=f".{out.name[-200:]}")
    with _held(claim, out):
        claim.add([out.name])
        yield claim


@contextmanager
def _held(claim: Claim, out: Path) -> Iterator[None]:
    ancestry = (claim.folder, *claim.folder.parents)
    created = [path for path in ancestry if not path.exists()]
    if not (nearest := ancestry[len(created)]).is_dir():
        raise UserError(f"cannot write --out {out}: {nearest} is a file, not a folder")
    claim.folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(claim.folder / (claim.prefix + LOCK), blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise UserError(f"another command is writing {out}; wait for it, or choose another --out") from None
    try:
        claim.settle()
        yield
    except OSError as error:
        # A failed write knows no file name, or only a hidden one.
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, os.strerror(error.errno), str(out)) from error
        raise
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
        remove_empty(created)


def _files_in(folder: Path) -> list[Path]:
    """The files at any depth, by their paths within the folder, apart from any that a killed process left half done."""
    paths = (parent / name for parent, _, names in folder.walk() for name in names if not name.startswith(TEMPORARY))
    return [path.relative_to(folder) for path in paths]


def _is_record(path: Path) -> bool:
    return path.suffix == ".json"
