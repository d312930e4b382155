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
_INTERVAL = 0.25  # seconds between two samples


@dataclass(frozen=True)
class Cost:
    peak: int  # bytes of PSS, over all processes
    seconds: float
    cpu_seconds: float


def measure(width: int, steps: int) -> Cost:
    words = [TFMIGRATE, "verify", f"--steps={steps}", "legacy.py", "native.py", "--", f"--width={width}"]
    began, peak, used = time.monotonic(), 0, {}
    with psutil.Popen(words, cwd=PROGRAMS / "large", stdout=subprocess.PIPE, text=True) as command:
        while command.poll() is None:
            memory = 0
            for process in with_descendants([command]):
                with suppress(psutil.Error):
                    memory += process.memory_full_info().pss
                    used[process.pid] = sum(process.cpu_times()[:2])
            peak = max(peak, memory)
            time.sleep(_INTERVAL)
        if not (said := command.stdout.read()).startswith(f"equal: the first {steps} update"):
            raise SystemExit(f"verify did not compare {steps} updates:\n{said}")
    return Cost(peak, time.monotonic() - began, sum(used.values()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.verify_memory", description=__doc__)
    parser.add_argument("--weights", type=float, default=25e6, metavar="N", help="default: 25e6")
    parser.add_argument("--steps", nargs="+", type=int, default=[20, 200], metavar="N", help="default: 20 200")
    options = parser.parse_args()
    width = math.ceil(math.sqrt(options.weights / _LAYERS))
    print(f"| updates of {_LAYERS * width**2:,} weights | peak PSS in MB | seconds | CPU seconds |\n|---|---|---|---|")
    for steps in options.steps:
        cost = measure(width, steps)
        print(f"| {steps} | {cost.peak / 1e6:,.0f} | {cost.seconds:.0f} | {cost.cpu_seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
