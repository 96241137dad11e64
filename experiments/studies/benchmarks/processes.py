"""Times a whole command, start-up included."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

PACKAGE = __name__.partition(".")[0]


def measure(*arguments: object) -> tuple[float, int]:
    """Run a `cae` command in a fresh process, and return its seconds and its peak resident bytes."""
    command = [sys.executable, "-c", f"from {PACKAGE}.cli import main; main()", *map(str, arguments)]
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log, psutil.Popen(command, stdout=log, stderr=log) as process:
        # The system's own high-water mark would include this process's memory, which a child starts with.
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(f"cae {arguments[0]} failed: {log.read()}")
    return time.perf_counter() - started, peak
