"""Claims a command's ``--out`` before the work starts, and writes files whole or not at all."""

import errno
import glob
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock

Sources = Iterable[str | Path | None]
UNFINISHED = ".unfinished-"


@dataclass
class Claim:
    """A locked folder, and the files in it that the command writes, as glob patterns."""

    folder: Path
    sources: list[Path]
    replace: bool
    patterns: list[str] = field(default_factory=list)
    hint: str = "pass --overwrite to replace it, or choose another --out"

    def add(self, names: Iterable[str | Path]) -> None:
        """Check and claim more files, by their exact paths within the folder."""
        self.add_patterns(glob.escape(str(name)) for name in names)

    def add_patterns(self, patterns: Iterable[str]) -> None:
        self.patterns += patterns
        protected = {_identity(source) for source in self.sources}
        for path in self.existing():
            if path.exists() and _identity(path) in protected:
                raise ValueError(f"--out would write over {path}, which this command reads; choose another --out")
            if path.is_dir():
                raise IsADirectoryError(f"{path} is a folder, where this command writes a file; choose another --out")
            if not self.replace:
                raise FileExistsError(f"{path} already exists; {self.hint}")

    def existing(self) -> list[Path]:
        # Unlike Path.glob, this looks a plain name up without listing its folder.
        found = (glob.glob(pattern, root_dir=self.folder) for pattern in self.patterns)  # noqa: PTH207
        return [self.folder / name for names in found for name in sorted(names)]

    def clear(self) -> None:
        """Remove the claimed files, and nothing else. Call it late, so that bad input leaves earlier results alone."""
        for path in self.existing():
            path.unlink()
            remove_empty(parent for parent in path.parents if self.folder in parent.parents)


@contextmanager
def claim_folder(
    out: Path,
    patterns: Iterable[str] = (),
    *,
    sources: Sources = (),
    overwrite: bool = False,
    outside_sources: bool = False,
    hint: str = Claim.hint,
) -> Iterator[Claim]:
    """Check and lock a folder for as long as a command runs. A new folder that stays empty is removed again.

    Args:
        out: the folder.
        patterns: glob patterns of the files that the command writes in it.
        sources: what the command reads. Names that are not paths, such as "mnist", are passed over.
        overwrite: allow the files to exist. They stay until they are replaced or `Claim.clear` is called.
        outside_sources: refuse a folder within a source, where the images written would later be read as data.
        hint: the advice given when a file exists.
    """
    paths = _existing(sources)
    for source in paths:
        if out.exists() and out.samefile(source):
            raise ValueError(f"--out {out} is what this command reads; choose another --out")
        if outside_sources and out.resolve().is_relative_to(source.resolve()):
            raise ValueError(f"--out {out} lies inside {source}, which this command reads; choose a folder outside it")
    with _locked(out, ".lock", out):
        claim = Claim(out, paths, overwrite, hint=hint)
        claim.add_patterns(patterns)
        yield claim


@contextmanager
def claim_file(out: Path, suffix: str, *, sources: Sources = (), overwrite: bool = False) -> Iterator[Claim]:
    """Check and lock one file, which must end in `suffix`. `Claim.add` claims others beside it."""
    if out.suffix.lower() != suffix:
        raise ValueError(f"--out must be a file whose name ends in {suffix}; got {out}")
    with _locked(out.parent, f".{out.name}.lock", out):
        claim = Claim(out.parent, _existing(sources), overwrite)
        claim.add([out.name])
        yield claim


@contextmanager
def atomic(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a hidden path with the same suffix to write to, which replaces `path` once the block succeeds.

    `durable` waits for the disk first, so that a power cut too leaves the old file or the new one.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # One fixed name is safe under the claim's lock, and the next write reuses whatever a killed process left.
    temporary = path.with_name(UNFINISHED + path.name[-200:])
    try:
        temporary.unlink(missing_ok=True)
        yield temporary
        if durable:
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    """Write strict JSON atomically. NumPy values become plain ones, and infinities and NaN become null."""
    loose = json.dumps(content, default=lambda value: value.tolist() if hasattr(value, "tolist") else os.fspath(value))
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=2) + "\n")


@contextmanager
def _locked(folder: Path, name: str, out: Path) -> Iterator[None]:
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    nearest = next(path for path in (folder, *folder.parents) if path not in created)
    if not nearest.is_dir():
        raise NotADirectoryError(f"cannot write --out {out}: {nearest} is a file, not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / name, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise BlockingIOError(f"another command is writing {out}; wait for it, or choose another --out") from None
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / name).unlink()
        lock.release()
        remove_empty(created)


def remove_empty(folders: Iterable[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


def _existing(sources: Sources) -> list[Path]:
    return [Path(source) for source in sources if source and Path(source).exists()]


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
