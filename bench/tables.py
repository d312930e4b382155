"""The sections of the benchmark. Each yields the lines of its Markdown tables as soon as it has them."""

import statistics
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench import commands
from bench.contenders import Contenders
from bench.processes import PROGRAMS
from bench.training import Training, watch

MODELS = ("small", "deep", "convolutional", "embedding")

# Each table has tfmigrate's contender first and the peer to beat second. The keys are methods of Contenders.
_CONTESTS = (
    {"run": "`run`", "old": "1.15.5", "compat": "`tf.compat.v1`", "alone": "the limit"},
    {"converted": "converted, mirrored", "guide": "the guide's", "alone": "the limit"},
    {"converted_ps": "converted, parameter servers", "guide_ps": "the guide's", "alone": "the limit"},
)


@dataclass
class Tables:
    contenders: Contenders
    scratch: Path
    workers: Sequence[int]
    models: Sequence[str]
    windows: int
    repeats: int
    run_script: Path
    convert_script: Path
    convert_options: Sequence[str]

    def training(self) -> Iterator[str]:
        known: dict[tuple[str, str, int], Training | None] = {}
        for contest in _CONTESTS:
            yield from _heading("updates a second", "workers", *contest.values(), "against the peer", "of the limit")
            for workers in self.workers:
                for model in self.models:
                    for name in contest:
                        if (name, model, workers) not in known:
                            known[name, model, workers] = self._watch(name, model, workers)
                    row = [known[name, model, workers] for name in contest]
                    cells = [f"{_spread(each.rates)}, {each.cpu * 1000:.1f} ms" if each else "none" for each in row]
                    ours, peer, *_, limit = (statistics.median(each.rates) if each else None for each in row)
                    gain, share = (ours / other if ours and other else None for other in (peer, limit))
                    ratios = f"{gain:.2f}x" if gain else "", f"{share:.0%}" if share else ""
                    yield _row(model, workers, *cells, *ratios)

    def times(self) -> Iterator[str]:
        return self._timed(
            {
                '`python -c "import tensorflow"`': commands.importing(self.scratch),
                f"`run {self.run_script.name}`": commands.tfmigrate("run", self.run_script),
                f"`convert {self.convert_script.name}`": commands.tfmigrate(
                    "convert", self.convert_script, *self.convert_options
                ),
            },
            self.repeats,
        )

    def scaling(self) -> Iterator[str]:
        cases = {}
        for number, (times, with_data) in enumerate([(1, False), (10, False), (1, True)]):
            folder = self.scratch / f"grown{number}"
            timed = commands.converting_grown(PROGRAMS / "short.py", times, folder, with_data)
            lines = (folder / "train.py").read_text().count("\n")
            cases[f"`convert` of {lines:,} lines" + " beside 5 GB of data" * with_data] = timed
        return self._timed(cases, max(self.repeats // 2, 1))  # the long script takes a minute

    def memory(self) -> Iterator[str]:
        yield from _heading("one ps and three workers", "PSS in MB", "`run` against it")
        names = {"run": "`run`", "compat": "started by hand", "old": "started by hand on 1.15.5"}
        jobs = {name: self._watch(name, "small", 3, windows=1, share_import=False) for name in names}
        for name, job in jobs.items():
            if job and (ours := jobs["run"]):
                yield _row(names[name], f"{job.memory / 1e6:,.0f}", f"{ours.memory / job.memory:.2f}x")

    def _watch(
        self, name: str, model: str, workers: int, windows: int | None = None, share_import: bool = True
    ) -> Training | None:
        try:
            job = getattr(self.contenders, name)(model, workers)
            return watch(job, self.scratch / "log", windows or self.windows, share_import) if job else None
        except (RuntimeError, psutil.Error) as error:
            print(f"{name}, {model}, {workers} workers: {error}", file=sys.stderr)
            return None

    def _timed(self, cases: dict[str, commands.Timed], repeats: int) -> Iterator[str]:
        """The commands take turns, so that a change in the machine's speed falls on all alike."""
        rounds = [[case.seconds(self.scratch) for case in cases.values()] for _ in range(repeats)]
        columns = list(zip(*rounds, strict=True))
        yield from _heading("command", "seconds", "against the first")
        for name, seconds in zip(cases, columns, strict=True):
            yield _row(name, _spread(seconds), f"{statistics.median(seconds) / statistics.median(columns[0]):.2f}x")


def _spread(values: Sequence[float]) -> str:
    digits = 0 if min(values) >= 50 else 1
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def _heading(*cells: str) -> list[str]:
    return ["", _row(*cells), "|" + "---|" * len(cells)]


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"
