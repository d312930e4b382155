"""`python -m bench.verify_memory`: the peak memory of `verify` on a large model, for a short window and a long one."""

import argparse
import math
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from bench.processes import PROGRAMS, TFMIGRATE, with_descendants

_LAYERS = 6  # of programs/large
_INTERVAL = 0.02  # seconds between two samples; a peak lasts about 0.1
_SAMPLES = 25  # between two searches for processes


@dataclass(frozen=True)
class Cost:
    peak: int  # bytes, over all processes
    seconds: float


def measure(width: int, steps: int) -> Cost:
    words = [TFMIGRATE, "verify", f"--steps={steps}", "legacy.py", "native.py", "--", f"--width={width}"]
    began, peak = time.monotonic(), 0
    with psutil.Popen(words, cwd=PROGRAMS / "large", stdout=subprocess.PIPE, text=True) as command:
        while command.poll() is None:
            processes = list(with_descendants([command]))
            for _ in range(_SAMPLES):
                peak = max(peak, sum(map(_anonymous, processes)))
                time.sleep(_INTERVAL)
        if not (said := command.stdout.read()).startswith(f"equal: the first {steps} update"):
            raise SystemExit(f"verify did not compare {steps} updates:\n{said}")
    return Cost(peak, time.monotonic() - began)


def _anonymous(process: psutil.Process) -> int:
    """Resident, and not of a file. PSS would count forked pages once, but is too slow to read to catch a peak."""
    with suppress(psutil.Error):
        memory = process.memory_info()
        return memory.rss - memory.shared
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.verify_memory", description=__doc__)
    parser.add_argument("--weights", type=float, default=25e6, metavar="N", help="default: 25e6")
    parser.add_argument("--steps", nargs="+", type=int, default=[20, 200], metavar="N", help="default: 20 200")
    options = parser.parse_args()
    width = math.ceil(math.sqrt(options.weights / _LAYERS))
    print(f"| updates of {_LAYERS * width**2:,} weights | peak anonymous RSS in MB | seconds |")
    print("|---" * 3 + "|")
    for steps in options.steps:
        cost = measure(width, steps)
        figures = steps, cost.peak / 1e6, cost.seconds
        print("".join(f"| {figure:,.0f} " for figure in figures) + "|", flush=True)


if __name__ == "__main__":
    main()
