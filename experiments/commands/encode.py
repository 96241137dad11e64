"""``cae encode``: one vector for each image."""

from typing import Annotated

import typer

from . import options
from .terminal import TERMINAL


@options.with_groups(selection=options.selection)
def main(
    run: options.RunFolder,
    data: options.Data,
    out: Annotated[str, typer.Option(metavar="FILE.npz", help='The file to write, with arrays "codes" and "names".')],
    selection: options.Given,
    overwrite: options.Overwrite = False,
) -> None:
    """Write one vector for each image: an SCAE's code, or an RCAE's pooled features."""
    from ..runs.run import load_run
    from ..storage.claims import claim_file
    from ..storage.codes import write_codes
    from ..storage.paths import locate

    opened, path = load_run(run), locate(out)
    with claim_file(path, ".npz", overwrite=overwrite) as claim:
        stream = opened.stream(data, selection, TERMINAL)
        claim.protect([*stream.reader.catalog.files, *opened.files])
        with claim.replacing() as folder:
            count, size = write_codes(folder / path.name, opened.encode_stream(stream))
    TERMINAL.say(f"Wrote {count:,} codes of {size:,} numbers to {path}.")
