"""What the user asked of an SCAE run, and where that run may be written."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from . import outputs, run_folder
from .options import whole_numbers

if TYPE_CHECKING:
    from .sources import Source

STRATEGIES = ("pairwise", "end-to-end")
RESULTS = "results.json"
EXISTS = "pass --resume to go on with that run, --overwrite to replace it, or choose another --out"


@dataclass(frozen=True)
class Settings:
    """The training options. None stands for the library's or the recipe's default."""

    recipe: str
    epochs: tuple[int, ...] | None
    filters: tuple[int, ...] | None = None
    kernel_size: int = 5
    loss: str | None = None
    batch_size: int | None = None
    stock: bool = False
    strategy: str | None = None
    seed: int = 0

    @classmethod
    def parse(cls, *, epochs: str | None, filters: str | None, **others: Any) -> Self:
        return cls(
            epochs=None if epochs is None else whole_numbers(epochs, "--epochs"),
            filters=None if filters is None else whole_numbers(filters, "--filters"),
            **others,
        )

    def resolved(self, source: Source) -> Self:
        """Fill in the defaults that depend on the data."""
        import scae

        return replace(
            self,
            strategy=self.strategy or scae.DEFAULT_STRATEGY,
            epochs=self.epochs or (scae.default_epochs(len(source.division.train)),),
            filters=self.filters or scae.default_filters(source.preprocessing.shape, self.kernel_size),
        )

    def request(self, source: Source) -> dict[str, Any]:
        """Return all that decides the weights, named as the user knows it. The source's path is no part of it."""
        return {
            **{f"--{name.replace('_', '-')}": value for name, value in asdict(self).items()},
            "the preprocessing": source.preprocessing.describe(),
            "the number of images": len(source.everything),
            "fingerprint": source.description["fingerprint"],
        }

    def arguments(self) -> dict[str, Any]:
        """Return the keyword arguments of `scae.train`."""
        arguments = asdict(self)
        arguments["fast"] = not arguments.pop("stock")
        arguments["epochs"] = self.epochs[0] if self.epochs and len(self.epochs) == 1 else self.epochs
        return arguments


def claim_run(folder: Path, data: str, *, overwrite: bool, resume: bool) -> AbstractContextManager[outputs.Claim]:
    """Lock a run folder. `resume` is leave to write over a run's files only where there is a run."""
    allowed = overwrite or (resume and holds_run(folder))
    hint = EXISTS if holds_run(folder) else outputs.Claim.hint
    return outputs.claim_folder(folder, run_folder.FILES, sources=[data], overwrite=allowed, hint=hint)


@contextmanager
def claim_comparison(out: Path, data: str, seeds: int, *, overwrite: bool, resume: bool) -> Iterator[outputs.Claim]:
    """Lock a comparison's folder and each run in it, and claim their files, with those of any earlier seeds."""
    earlier = [path for name in STRATEGIES for path in out.glob(f"{name}/*") if re.fullmatch(r"seed-\d+", path.name)]
    started = any(map(holds_run, earlier))
    allowed, hint = overwrite or (resume and started), EXISTS if started else outputs.Claim.hint
    with ExitStack() as locks:
        claim = locks.enter_context(
            outputs.claim_folder(out, (RESULTS, run_folder.REPORT), sources=[data], overwrite=allowed, hint=hint)
        )
        for folder in sorted({*earlier, *(run_path(out, name, seed) for name in STRATEGIES for seed in range(seeds))}):
            locks.callback(outputs.remove_empty, [folder])
            locks.enter_context(claim_run(folder, data, overwrite=overwrite, resume=resume))
            claim.add_patterns(f"{folder.relative_to(out)}/{pattern}" for pattern in run_folder.FILES)
        yield claim


def run_path(out: Path, strategy: str, seed: int) -> Path:
    return out / strategy / f"seed-{seed}"


def holds_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in (run_folder.CHECKPOINT, run_folder.RECORD))
