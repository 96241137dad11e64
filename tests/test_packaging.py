"""The built wheel holds the whole program, and runs with no checkout in sight."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = {"scae": "scae", "rcae_tf": "rcae_tf", "experiments": "cae_experiments"}
USE = """
from importlib.metadata import Distribution
from pathlib import Path
from cae_experiments.reports import page as report
assert Path(report.__file__).is_relative_to(Path.cwd())
report.write(Path("report.html"), "title", "finding", [])
(entry,) = Distribution.at(next(Path("installed").glob("*.dist-info"))).entry_points.select(name="cae")
entry.load()()
"""


def test_the_wheel_is_complete_and_runs_by_itself(tmp_path):
    checkout, installed = tmp_path / "checkout", tmp_path / "installed"
    for folder in PACKAGES:
        shutil.copytree(ROOT / folder, checkout / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, checkout)
    expected = {
        Path(package, path.relative_to(checkout / folder)).as_posix()
        for folder, package in PACKAGES.items()
        for path in (checkout / folder).rglob("*.*")
    }
    build = ["build", "--wheel", "--no-isolation", "--skip-dependency-check", "--outdir", tmp_path]
    subprocess.run([sys.executable, "-m", *build], cwd=checkout, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
        wheel.extractall(installed)
    shutil.rmtree(checkout)

    # -S leaves out the hook of an editable install, which would lead back to the real checkout.
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(installed), sysconfig.get_path("purelib")])}
    finished = subprocess.run(
        [sys.executable, "-S", "-c", USE, "--help"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr
    assert "compare" in finished.stdout
    assert "finding" in (tmp_path / "report.html").read_text()
