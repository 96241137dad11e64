"""``cae reconstruct``: a new file for each file."""

from . import options
from .terminal import TERMINAL


@options.with_groups(selection=options.selection)
def main(
    run: options.RunFolder,
    data: options.Data,
    out: options.OutFolder,
    selection: options.Given,
    overwrite: options.Overwrite = False,
) -> None:
    """Write each image's reconstruction, in the source's bit depth and units. A stack stays a stack."""
    from ..runs.run import load_run
    from ..sources.formats import writing
    from ..storage.claims import claim_folder

    opened = load_run(run)
    preprocessing = opened.record.preprocessing
    with claim_folder(out, overwrite=overwrite) as claim:
        stream = opened.stream(data, selection, TERMINAL)
        files = writing.file_names(stream.blocks, preprocessing.channels)
        claim.keep_out_of(stream.reader.catalog.folders, files.values())
        claim.add(files.values())
        claim.protect([*stream.reader.catalog.files, *opened.files])
        writer = writing.Writer(stream.blocks, files, None if opened.takes_any_size else preprocessing.canvas)
        # Waiting for the disk after each of many small files would take longer than making them.
        with claim.replacing(durable=False) as folder:
            count = writer.write(folder, opened.reconstruct_stream(stream))
    TERMINAL.say(f"Wrote {count:,} images to {claim.folder}.")
