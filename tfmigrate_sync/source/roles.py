"""How a script learns its job, its index and the cluster's hosts."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, islice, product
from typing import Literal

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.source.command_line import Channel, Settings, Source
from tfmigrate_sync.source.counts import Layout, replica_count_sources
from tfmigrate_sync.source.flow.trace import Trace
from tfmigrate_sync.source.flow.values import plain_or_none, truth
from tfmigrate_sync.source.hosts import settings_for, shape_of, stand_ins
from tfmigrate_sync.source.study import Study

# "rank" is any other value that tells tasks apart, such as a position among all of them, or being the chief.
Meaning = Literal["job", "index", "rank", "hosts", "count", "config"]
Task = tuple[str, int]

MAX_TRIES = 200  # for one task


@dataclass(frozen=True)
class Input:
    """Something outside the script that reaches its Server or ClusterSpec."""

    meaning: Meaning
    channel: Channel  # "positional" is argparse's, "argv" is sys.argv[n]
    name: str  # the attribute read from the parsed flags, the index into sys.argv, or the variable's name
    job: str | None  # whose hosts or count; None if they are the whole cluster's
    defined_at: Location
    in_workers: tuple[object, ...] = ()  # for a job, an index or a rank: what the script reads in each worker


class Roles:
    """Searches for the inputs that make a script take each place in a cluster."""

    def __init__(self, study: Study, layout: Layout) -> None:
        self.study, self.layout = study, layout
        self._cluster = stand_ins(layout.counts)
        bound = {each.source for each in layout.bindings}
        sessions = study.survey.of("session", "setter")
        self._jobs = [source for source in study.job_sources if source not in bound]
        self._indices = [source for source in study.index_sources if source not in bound]
        if not study.places:
            self._jobs = [s for s in study.survey.inputs if study.mentions(s, layout.worker_job) and s not in bound]
            self._indices = [s for s in study.behind(sessions, "is_chief") if study.mentions(s, 0) and s not in bound]
        self._varied = study.in_order({*self._jobs, *self._indices, *study.guards} - bound)
        self._hints = [s for s in study.behind(sessions, "is_chief", "worker_device", "master") if s not in bound]
        self._hints = [s for s in self._hints if s not in self._varied and s not in study.cluster_sources]
        study.claimed |= {*self._jobs, *self._indices}
        self._counts: Settings = {}
        self._counts = self._replica_counts()

        first = study.trace(self._first_guess((layout.worker_job, 0)), whole=True)
        self.starts_server = bool(first.of("server")) or not study.connects(first)
        # The tasks whose servers one run starts, if it starts a whole cluster by itself.
        started = {task for task in _started(first, "server") if None not in task}
        self.own_cluster = Counter(str(job) for job, _ in started) if len(started) > 1 else None
        if self.own_cluster and study.style != "parameter_server":
            tasks = ", ".join(f"{job} {index}" for job, index in sorted(started)[:3])
            message = f"one run of this script starts the servers of several tasks ({tasks}), and no input picks one"
            raise Refusal(message, first.of("server")[-1].at)

    def settings(self, task: Task) -> Settings | None:
        """All that the launcher gives this task, or None if the script cannot be that task."""
        guess = self._first_guess(task)
        if not self.starts_server and self.study.style == "legacy":
            return None if task[0] == self.layout.ps_job else self._improved(guess, task)
        if self.study.style == "legacy" and not self.study.may_start(*task):
            return None
        for settings in islice(self._choices(task), MAX_TRIES):
            if self._takes_place(self.study.trace(settings), task):
                return self._improved(settings, task)
        return self._improved(guess, task) if self._may_be_right(guess, task) else None

    def _takes_place(self, trace: Trace, task: Task) -> bool:
        places = trace.of("server", "config")
        if any(not sources.isdisjoint(self._varied) for sources in [*trace.errors, *(each.guards for each in places)]):
            return False  # a value that the script rejects leaves its conditions undecided
        return _started(trace, "server", "config")[0] == task if places else self.study.style != "legacy"

    def _may_be_right(self, guess: Settings, task: Task) -> bool:
        """Whether a plain job name and index will do, though the script could not be followed to its server."""
        if self.study.style != "legacy":  # TF_CONFIG is overridden when the script runs
            return True
        trace = self.study.trace(guess)
        if trace.errors or not trace.of("server"):
            return False
        job, index = (trace.of("server")[0][name] for name in ("job", "index"))
        # What is unknown must come from one input of its own, as when a library's function tidies a flag.
        own_inputs = job.sources != index.sources
        return all(
            part.data == wanted if part.known else own_inputs and len(part.sources.intersection(guess)) == 1
            for part, wanted in zip((job, index), task, strict=True)
        )

    def _base(self, task: Task) -> Settings:
        return settings_for(self.layout.bindings, self._cluster, *task) | self._counts

    def _first_guess(self, task: Task) -> Settings:
        return next(self._choices(task))

    def _choices(self, task: Task) -> Iterator[Settings]:
        """The likeliest settings first, then those that differ from them in one input, then in two."""
        candidates = {source: self._candidates(source, task) for source in self._varied}
        for size in range(len(candidates) + 1):
            for changed in combinations(candidates, size):
                columns = [texts[1:] if source in changed else texts[:1] for source, texts in candidates.items()]
                for row in product(*columns):
                    chosen = {source: text for source, text in zip(candidates, row, strict=True) if text is not None}
                    yield chosen | self._base(task)

    def _candidates(self, source: Source, task: Task) -> list[str | None]:
        """The texts worth trying for an input, the likeliest first. None leaves it as the user left it."""
        if source.arity in ("switch", "boolean"):
            return [None, "true"] if source.arity == "switch" else [None, "true", "false"]
        job, index = task
        others = [count for name, count in self.layout.counts.items() if name != job]
        offsets = {sum(before) for size in range(len(others) + 1) for before in combinations(others[:4], size)}
        numbers = [index + offset + base for base in (0, 1) for offset in sorted(offsets)]
        mentioned = list(self.study.survey.mentions[source])[:12]
        address = self._cluster[job][index]
        words = [job, address, f"grpc://{address}", *(f"{job}{between}{index}" for between in (":", "", "_", "-", "/"))]
        texts = [*(c for c in mentioned if not source.numeric or isinstance(c, int)), *numbers, 0, 1, -1 - index]
        texts += [] if source.numeric else words
        likeliest = job if source in self._jobs and not source.numeric else index if source in self._indices else None
        return list(dict.fromkeys(None if text is None else str(text) for text in (likeliest, None, *texts)))

    def _improved(self, settings: Settings, task: Task) -> Settings:
        """Also sets the inputs that reach only `is_chief`, the worker's device or the session's master."""
        if task[0] == self.layout.ps_job:
            return settings
        for source in self._hints:
            if source in self.study.command_line.settings(self.study.claimed) or not self._faults(
                settings, task, source
            ):
                continue
            options = [settings | {source: text} for text in self._candidates(source, task) if text is not None]
            settings = next((option for option in options if not self._faults(option, task, source)), settings)
        return settings

    def _faults(self, settings: Settings, task: Task, source: Source) -> bool:
        """Whether a call that this input reaches gets what is wrong for the task."""
        trace = self.study.trace(settings, whole=True)
        job, index = task
        listed = (shape_of(trace).get(job) or [])[index : index + 1]
        masters = [f"grpc://{address}" for address in (self._cluster[job][index], *listed)]
        for seen in trace.of("session", "setter"):
            reached = {name for name, value in seen.values.items() if source in value.sources}
            device = re.search(r"task:(\d+)", str(seen["worker_device"].data))
            if (
                ("is_chief" in reached and truth(seen["is_chief"]) == (task != self.layout.chief))
                or ("worker_device" in reached and device and int(device[1]) != index)
                or ("master" in reached and not self.starts_server and seen["master"].data not in masters)
            ):
                return True
        return any(source in sources for sources in trace.errors)

    def _replica_counts(self) -> Settings:
        """Fills in an input that repeats the number of workers, unless its default was meant to differ from it."""
        trainers = self.layout.counts[self.layout.worker_job] + (self.layout.chief[0] != self.layout.worker_job)
        guess = self._first_guess((self.layout.worker_job, 0))
        filled = {}
        for source in replica_count_sources(self.study):
            if source in self.study.command_line.settings(self.study.claimed):
                continue
            default = self.study.trace(guess, whole=True).inputs.get(source)
            own = self.layout.own_workers
            if default and (own is None or default.data in (None, own, str(own))):
                seen = self.study.trace(guess | {source: str(trainers)}, whole=True).of("replicas")
                if any(source in each["count"].sources and each["count"].data == trainers for each in seen):
                    filled[source] = str(trainers)
        return filled

    def inputs(self, settings: Mapping[Task, Settings]) -> dict[Source, Input]:
        """What each input that the launcher sets stands for."""
        meanings: dict[Source, tuple[Meaning, str | None]] = dict.fromkeys(
            self._counts, ("count", self.layout.worker_job)
        )
        for each in self.layout.bindings:
            meanings[each.source] = (each.form if each.form in ("count", "config") else "hosts"), each.job
        workers = [given for (job, _), given in settings.items() if job == self.layout.worker_job]
        found = {}
        for source in self.study.survey.inputs:
            texts = {task: given.get(source) for task, given in settings.items()}
            if source in meanings:
                found[source] = Input(
                    meanings[source][0], source.channel, source.name, meanings[source][1], source.defined_at
                )
            elif any(texts.values()):
                read = [self.study.trace(given, whole=source in self._hints).inputs.get(source) for given in workers]
                values = tuple(plain_or_none(value) if value else None for value in read)
                found[source] = Input(
                    self._meaning(source, texts), source.channel, source.name, None, source.defined_at, values
                )
        return found

    def _meaning(self, source: Source, texts: Mapping[Task, str | None]) -> Meaning:
        given = {task: text for task, text in texts.items() if text is not None or source in self._jobs}
        if all(text == str(index) for (_, index), text in given.items()):
            return "index"
        by_job = {(job, text) for (job, _), text in texts.items()}
        per_job = len(by_job) == len(dict(by_job)) and source not in self._hints
        if per_job and (source not in self._indices or all(job == text for job, text in by_job)):
            if len(set(texts.values())) == 1 and source not in self._jobs:
                words = " ".join(source.words(next(filter(None, texts.values()))))
                advice = f"add `{words}` after `--`" if source.spellings else f"set {source} to {words}"
                raise Refusal(f"with these arguments the script starts no cluster; {advice}", source.defined_at)
            return "job"
        return "rank"


def _started(trace: Trace, *kinds: Literal["server", "config"]) -> list[tuple[object, object]]:
    return [(plain_or_none(place["job"]), _whole_number(plain_or_none(place["index"]))) for place in trace.of(*kinds)]


def _whole_number(index: object) -> object:
    """TF_CONFIG may hold an index as text."""
    return int(index) if isinstance(index, str) and index.isdecimal() else index if isinstance(index, int) else None
