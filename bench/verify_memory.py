"""`python -m bench.verify_memory`: the peak memory of `verify` on a large model, for a short window and a long one."""

import argparse
import math
import re
import subprocess
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.processes import PROGRAMS, TFMIGRATE, with_descendants

_LAYERS = 6  # of programs/large
_INTERVAL = 0.25  # seconds between two samples


@dataclass(frozen=True)
class Cost:
    peak: int  # bytes of PSS, over all processes
    anonymous: int  # the same without mapped files, whose share depends on what else runs on the machine
    seconds: float
    cpu_seconds: float


def measure(width: int, steps: int) -> Cost:
    words = [TFMIGRATE, "verify", f"--steps={steps}", "legacy.py", "native.py", "--", f"--width={width}"]
    began, samples, used = time.monotonic(), [], {}
    with psutil.Popen(words, cwd=PROGRAMS / "large", stdout=subprocess.PIPE, text=True) as command:
        while command.poll() is None:
            shares = Counter()
            for process in with_descendants([command]):
                with suppress(OSError, psutil.Error):
                    shares.update(_shares(process.pid))
                    used[process.pid] = sum(process.cpu_times()[:2])
            samples.append((shares["Pss"], shares["Pss_Anon"]))
            time.sleep(_INTERVAL)
        if not (said := command.stdout.read()).startswith(f"equal: the first {steps} update"):
            raise SystemExit(f"verify did not compare {steps} updates:\n{said}")
    return Cost(*map(max, zip(*samples, strict=True)), time.monotonic() - began, sum(used.values()))


def _shares(pid: int) -> dict[str, int]:
    found = re.findall(r"\b(Pss\w*): +(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text())
    return {kind: 1024 * int(size) for kind, size in found}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.verify_memory", description=__doc__)
    parser.add_argument("--weights", type=float, default=25e6, metavar="N", help="default: 25e6")
    parser.add_argument("--steps", nargs="+", type=int, default=[20, 200], metavar="N", help="default: 20 200")
    options = parser.parse_args()
    width = math.ceil(math.sqrt(options.weights / _LAYERS))
    print(f"| updates of {_LAYERS * width**2:,} weights | peak PSS in MB | anonymous | seconds | CPU seconds |")
    print("|---" * 5 + "|")
    for steps in options.steps:
        cost = measure(width, steps)
        figures = steps, cost.peak / 1e6, cost.anonymous / 1e6, cost.seconds, cost.cpu_seconds
        print("".join(f"| {figure:,.0f} " for figure in figures) + "|", flush=True)


if __name__ == "__main__":
    main()
