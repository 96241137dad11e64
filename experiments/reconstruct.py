"""``cae reconstruct``: one image file for each image."""

from .options import OutFolder, Overwrite, RunFolder
from .sources.options import Data, SkipUnreadable


def main(
    run: RunFolder,
    data: Data,
    out: OutFolder,
    skip_unreadable: SkipUnreadable = False,
    overwrite: Overwrite = False,
) -> None:
    """Write each image's reconstruction, in the source's bit depth and units."""
    from . import outputs, run_folder

    opened = run_folder.open_run(run)
    with outputs.claim_folder(out, sources=[data, *opened.files], overwrite=overwrite, outside_sources=True) as claim:
        from .uses.reconstruction import reconstruct

        reconstruct(opened, data, claim, skip_unreadable)


if __name__ == "__main__":
    from .cli import script

    script(main)
