"""What the benchmarks that give rows of a label and a value share."""

import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness.programs import install_muster  # noqa: E402
from harness.support import public_folder  # noqa: E402


def timed(host, command, **options):
    """Returns the Result of some shell text, its seconds, and the CPU seconds of the processes that it waited for."""
    result = host.run(f"set -o pipefail; TIMEFORMAT=' %3R %3U %3S'; time {command}", **options)
    wall, user, system = map(float, result.stderr.split()[-3:])
    return result, wall, user + system


def print_rows(measure, **options):
    """`measure` gets a folder for its files, Muster's prefix, and the options."""
    folder = public_folder()
    try:
        for label, value in measure(folder, install_muster(folder), **options):
            print(f"{label:76}{value:10.{2 if value < 10 else 0 if value >= 100 else 1}f}", flush=True)
    finally:
        shutil.rmtree(folder)
