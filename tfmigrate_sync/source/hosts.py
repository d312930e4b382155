"""Which inputs tell a script its cluster, found by giving each a marked value and seeing where that turns up."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tfmigrate_sync.source.command_line import TF_CONFIG, Settings, Source
from tfmigrate_sync.source.flow.trace import Sighting, Trace
from tfmigrate_sync.source.flow.values import items_of, plain_or_none
from tfmigrate_sync.source.study import Study

Cluster = Mapping[str, Sequence[str]]
Shape = dict[str, list[str | None] | None]  # job -> its addresses; None where they, or their number, are unknown
Part = Literal["address", "host", "port"]

_STAND_IN = re.compile(r"task(\d+)\.invalid(:\d+)?")


def stand_in(number: int) -> str:
    """An address that takes the place of a real one during planning."""
    return f"task{number}.invalid:{40000 + number}"


def stand_ins(counts: Mapping[str, int]) -> dict[str, list[str]]:
    numbers = iter(range(sum(counts.values())))
    return {job: [stand_in(next(numbers)) for _ in range(count)] for job, count in counts.items()}


def with_addresses(text: str, addresses: Sequence[str]) -> str:
    """Puts the real addresses in the place of the stand-ins."""
    return _STAND_IN.sub(lambda found: _part(addresses[int(found[1])], "address" if found[2] else "host"), text)


def _part(address: str, part: Part) -> str:
    host, _, port = address.rpartition(":")
    return {"address": address, "host": host, "port": port}[part]


@dataclass(frozen=True)
class Binding:
    """What one input says about the cluster, and how it is spelt."""

    source: Source
    form: Literal["list", "single", "count", "cluster", "config"]  # the last two are JSON
    job: str | None = None  # None: the whole cluster
    part: Part = "address"
    separator: str = ","  # empty for a JSON list
    position: int = 0  # of a single address within its job

    def spell(self, cluster: Cluster, job: str, index: int) -> str:
        addresses = cluster[self.job] if self.job else [address for hosts in cluster.values() for address in hosts]
        parts = [_part(address, self.part) for address in addresses]
        match self.form:
            case "list":
                return self.separator.join(parts) if self.separator else json.dumps(parts)
            case "single":
                return parts[self.position]
            case "count":
                return str(len(parts))
            case "cluster":
                return json.dumps(cluster)
        return json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})


def settings_for(bindings: Sequence[Binding], cluster: Cluster, job: str, index: int) -> Settings:
    return {
        each.source: each.spell(cluster, job, index) for each in bindings if each.job is None or each.job in cluster
    }


def cluster_sighting(trace: Trace) -> Sighting | None:
    """The call that shows the cluster in use. A script may spell out several, and choose."""
    told = [setter for setter in trace.of("setter") if not trace.of("spec") or _all_listed(setter)]
    return next(iter([*trace.of("server", "config"), *told, *reversed(trace.of("spec"))]), None)


def _all_listed(sighting: Sighting) -> bool:
    jobs = sighting["cluster"].data
    return isinstance(jobs, dict) and all(hosts.known for hosts in jobs.values())


def shape_of(trace: Trace) -> Shape:
    sighting = cluster_sighting(trace)
    if not sighting or not isinstance(jobs := sighting["cluster"].data, dict):
        return {}
    shape: Shape = {}
    for job, hosts in jobs.items():
        items = items_of(hosts) if isinstance(hosts.data, list | tuple) else None
        addresses = [item.data.strip() if isinstance(item.data, str) else None for item in items or []]
        shape[str(job)] = None if items is None else addresses
    return shape


class Experiments:
    def __init__(self, study: Study) -> None:
        self._study = study
        # The role is left open, so that whichever branch builds the cluster is followed.
        self._open = study.claimed - set(study.cluster_sources)
        if not cluster_sighting(study.trace({}, self._open)):
            self._open |= set(study.guards) - set(study.cluster_sources)
        read = study.trace({}, self._open).inputs
        self._blank = [s for s in study.cluster_sources if s not in read or plain_or_none(read[s]) in (None, "", [])]

    def untouched(self) -> list[Trace]:
        """The cluster that the script builds from its defaults and the user's arguments, by each way of looking."""
        unclaimed = set(self._blank) - self._study.claimed
        zeros = dict.fromkeys(unclaimed.intersection(self._study.index_sources), "0")
        attempts: list[tuple[Settings, set[Source]]] = [({}, set()), ({}, set(self._blank)), (zeros, set())]
        return [self._study.trace(settings, self._open | unknown) for settings, unknown in attempts]

    def bindings(self) -> list[Binding]:
        sources = [source for source in self._study.cluster_sources if source.arity not in ("switch", "boolean")]
        found = [Binding(source, "config") for source in sources if source == TF_CONFIG]
        found += filter(None, (self._as_addresses(source) for source in sources if source != TF_CONFIG))
        lists = [each for each in found if each.form == "list"]
        rest = [source for source in sources if source not in {each.source for each in found}]
        return found + list(filter(None, (self._as_count(source, lists) for source in rest)))

    def _shapes(self, settings: Settings) -> Iterator[Shape]:
        """The cluster under these settings, with each way to get past the other inputs that have no value."""
        others = [source for source in self._blank if source not in settings and source != TF_CONFIG]
        yield shape_of(self._study.trace(settings, self._open))
        for filler in stand_in(99), "1", "3":
            yield shape_of(self._study.trace(dict.fromkeys(others, filler) | settings, self._open))
        yield shape_of(self._study.trace(settings, {*self._open, *others}))
        counts = [source for source in self._study.cluster_sources if source.numeric]  # which may cut a list short
        yield shape_of(self._study.trace(dict.fromkeys(counts, "3") | settings, self._open))

    @staticmethod
    def _marked(binding: Binding, count: int) -> str:
        return replace(binding, job=None).spell(stand_ins({"worker": count}), "worker", 0)

    def _as_addresses(self, source: Source) -> Binding | None:
        marks = stand_ins({"worker": 3})["worker"]
        parts: tuple[Part, ...] = ("port",) if source.numeric else ("address", "host", "port")
        separators = (" ",) if source.arity in ("many", "repeated") else (",", " ", ";", "")
        for binding in (Binding(source, "list", None, part, each) for part in parts for each in separators):
            for shape in self._shapes({source: self._marked(binding, len(marks))}):
                found = _positions(shape, marks, binding.part)
                if all(found):
                    return _for_jobs(binding, found)
        for binding in Binding(source, "cluster"), Binding(source, "config"):
            if any(shape.get("worker") == marks for shape in self._shapes({source: self._marked(binding, len(marks))})):
                return binding
        for part in parts:
            for shape in self._shapes({source: _part(marks[0], part)}):
                if where := _positions(shape, marks[:1], part)[0]:
                    return Binding(source, "single", where[0][0], part, position=where[0][1])
        return None

    def _as_count(self, source: Source, lists: list[Binding]) -> Binding | None:
        def shapes_with(number: int, hosts: int) -> Iterator[Shape]:
            return self._shapes({each.source: self._marked(each, hosts) for each in lists} | {source: str(number)})

        # A count may be a limit on a short list, a total that includes the ps, or what the hosts share among them.
        for numbers, hosts in ((1, 2), 9), ((7, 8), 9), *[((7, 8), 1)] * bool(lists):
            for shapes in zip(*(shapes_with(number, hosts) for number in numbers), strict=True):
                for job in [*shapes[0], None]:
                    if tuple(_size(shape, job) for shape in shapes) == numbers:
                        return Binding(source, "count", job)
        return None


def _size(shape: Shape, job: str | None) -> int:
    return sum(len(hosts or []) for name, hosts in shape.items() if job in (name, None))


def _positions(shape: Shape, marks: list[str], part: Part) -> list[list[tuple[str, int]]]:
    """For each mark, the tasks whose address holds it as this part."""
    tasks = [(job, at, address) for job, hosts in shape.items() for at, address in enumerate(hosts or []) if address]
    whole = [task for task in tasks if re.fullmatch(r"[\w.-]+:\d+", task[2])]
    return [[(job, at) for job, at, address in whole if _part(address, part) == _part(mark, part)] for mark in marks]


def _for_jobs(binding: Binding, found: list[list[tuple[str, int]]]) -> Binding:
    """A list is one job's if all of it went there, and otherwise the script shares it out."""
    jobs = set.intersection(*({job for job, _ in tasks} for tasks in found))
    return replace(binding, job=max(jobs, key=lambda job: (job == "worker", job), default=None))
