"""How many tasks each job gets: from the user, else from the script, else one ps and two workers."""

import re
from dataclasses import dataclass

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.source.command_line import TF_CONFIG, Source
from tfmigrate_sync.source.flow.values import sources_in, truth
from tfmigrate_sync.source.hosts import Binding, Experiments, cluster_sighting, settings_for, shape_of, stand_ins
from tfmigrate_sync.source.study import CHIEF_JOBS, Study

DEFAULT_WORKERS = 2
MAX_TASKS = 128


@dataclass(frozen=True)
class Layout:
    counts: dict[str, int]
    bindings: list[Binding]
    ps_job: str
    worker_job: str
    own_workers: int | None  # the number that the script itself spells out
    fixed: bool  # the script hard-codes its workers

    @property
    def chief(self) -> tuple[str, int]:
        return next((job for job in CHIEF_JOBS if job in self.counts), self.worker_job), 0

    @property
    def tasks(self) -> list[tuple[str, int]]:
        return [(job, index) for job, count in self.counts.items() for index in range(count)]


def lay_out(study: Study, ps: int | None, workers: int | None) -> Layout:
    """`ps` and `workers` are the user's options."""
    if workers is not None and workers < 1:
        raise Refusal(f"--workers is {workers}, but a job needs at least one worker")
    if ps is not None and ps < 0:
        raise Refusal(f"--ps is {ps}, but the number of parameter servers cannot be negative")
    return _Planner(study).lay_out(ps, workers)


def replica_count_sources(study: Study) -> list[Source]:
    """Inputs that only say again how many workers there are, to the synchronous optimizer or to `shard`."""
    found: set[Source] = set()
    for sighting in study.survey.of("replicas"):
        by_task = "index" not in sighting.values or not study.claimed.isdisjoint(sighting["index"].sources)
        if by_task and len(sighting["count"].sources) == 1:
            found |= sighting["count"].sources
    return [s for s in study.in_order(found) if s not in (*study.cluster_sources, *study.claimed, TF_CONFIG)]


class _Planner:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.legacy = study.style == "legacy"
        experiments = Experiments(study)
        self.bindings = experiments.bindings()
        if not self.legacy and all(each.source != TF_CONFIG for each in self.bindings):
            self.bindings.append(Binding(TF_CONFIG, "config"))
        study.claimed |= {each.source for each in self.bindings}
        traces = Experiments(study).untouched()
        self.sighting = next(filter(None, map(cluster_sighting, traces)), None)

        # job -> its number of tasks, or None if the script has the job but does not say
        self.own: dict[str, int | None] = {}
        for shape in map(shape_of, traces):
            for job, hosts in shape.items():
                self.own[job] = self.own.get(job) or (None if hosts is None or "" in hosts else len(hosts))
        self.configured = any(each.form in ("cluster", "config") for each in self.bindings)
        named = [*self.own, *(each.job for each in self.bindings if each.job)]
        self.ps_job = self._ps_job(named)
        others = [job for job in named if job not in (self.ps_job, "evaluator", *CHIEF_JOBS)]
        self.worker_job = "worker" if "worker" in others or not others else others[0]

    def _ps_job(self, named: list[str]) -> str:
        """The job that serves the variables. Under another name, it is the one that only waits."""
        if "ps" in named or len(set(named)) < 2 or not self.legacy:
            return "ps"
        for job in named:
            settings = dict.fromkeys(self.study.job_sources, job)
            trace = self.study.trace(settings, self.study.claimed - set(settings), whole=True)
            if trace.of("join") and not trace.of("session"):
                return job
        return next((job for job in named if re.match(r"ps|param|server", job, re.IGNORECASE)), "ps")

    def lay_out(self, ps: int | None, workers: int | None) -> Layout:
        counts = {job: 1 if count is None else count for job, count in self.own.items()}
        counts[self.worker_job] = self._count(self.worker_job, "--workers", workers, self._implied_workers())
        counts[self.ps_job] = 0 if self.study.style == "mirrored" else self._count(self.ps_job, "--ps", ps, 1)
        if self.study.style == "parameter_server" and not any(job in counts for job in CHIEF_JOBS):
            counts["chief"] = 1
        if not self.legacy:
            counts.pop("evaluator", None)  # it is no member of the cluster, and waits for ever for checkpoints
        # An input that lists every host, to be cut up by the script, has them in the script's order of jobs.
        order = list(dict.fromkeys([self.ps_job, *CHIEF_JOBS, *counts]))
        counts = {job: counts[job] for job in order if counts.get(job)}
        if not counts:
            raise Refusal("the script's cluster has no tasks", self.where_listed(self.worker_job))
        if (total := sum(counts.values())) > MAX_TASKS:
            raise Refusal(f"{total} tasks are too many for one machine; the limit is {MAX_TASKS}")
        if chief := self._missing_chief(counts):
            counts = {job: counts.get(job, 1) for job in order if job in (*counts, chief)}
        worker_job = self.worker_job if self.worker_job in counts else list(counts)[-1]
        fixed = not self._is_free(worker_job) and bool(self.own.get(worker_job))
        return Layout(counts, self.bindings, self.ps_job, worker_job, self.own.get(worker_job), fixed)

    def _is_free(self, job: str) -> bool:
        """Whether the launcher can give the job any size."""
        if self.configured and (self.legacy or job not in self.own):
            return True
        shared = job == self.worker_job
        return any(each.form != "single" and (each.job == job or (shared and not each.job)) for each in self.bindings)

    def _count(self, job: str, option: str, asked: int | None, default: int) -> int:
        own = self.own.get(job)
        if self._is_free(job) or not self.legacy:  # a strategy is told its cluster whatever the script spells out
            if asked == 0 and (self.study.style == "parameter_server" or (job in self.own and own != 0)):
                raise Refusal(f"{option} is 0, but the script needs a {job} task", self.where_listed(job))
            given = [
                each.source
                for each in self.bindings
                if each.job == job and each.source in self.study.command_line.flags
            ]
            if given and own and asked not in (None, own):
                raise Refusal(f"{option} is {asked}, but {given[0]} gives the script {own}; leave one of them out")
            return (own or default) if asked is None else asked
        if own is None and (job in self.own or not self.own):
            return self._unknown_count(job, option, asked, default)
        if job == self.ps_job and own and (asked or 0) > own:
            return asked or own  # further servers change where the variables live, and nothing else
        if asked not in (None, own or 0):
            raise self._contradiction(job, option, asked or 0)
        return own or 0

    def _unknown_count(self, job: str, option: str, asked: int | None, default: int) -> int:
        spells_no_cluster = not self.study.survey.of("spec", "server")
        if asked is None and job == self.worker_job and not spells_no_cluster:
            message = f"cannot tell how many tasks this cluster has without running the script; give {option} and --ps"
            raise Refusal(message, self.where_listed(job))
        return default if asked is None else asked

    def _contradiction(self, job: str, option: str, asked: int) -> Refusal:
        own = self.own.get(job) or 0
        choosers = [source for source in self.study.cluster_sources if source not in self.study.claimed]
        remedy = f"choose another cluster with {choosers[0]} after `--`" if choosers else "edit this line"
        listed = f"{own or 'no'} {job} task{'s' * (own != 1)}"
        message = f"{option} is {asked}, but the script fixes {listed} here; leave {option} out, or {remedy}"
        return Refusal(message, self.where_listed(job))

    def where_listed(self, job: str) -> Location:
        if not self.sighting:
            return self.study.places[0].at if self.study.places else Location(self.study.program.script)
        jobs = self.sighting["cluster"].data
        listed = jobs[job].at if isinstance(jobs, dict) and job in jobs else None
        specs = self.study.survey.of("spec")
        return listed or (specs[0].at if len(specs) == 1 else self.sighting.at)

    def _implied_workers(self) -> int:
        """A script that lists no workers may still say how many its optimizer expects."""
        flags = self.study.command_line.flags
        told = [flags[source] for source in replica_count_sources(self.study) if source in flags]
        counts = [each["count"] for each in self.study.survey.of("replicas") if "index" not in each.values]
        told += [str(count.data) for count in counts if not sources_in(count)]
        return next((int(text) for text in told if text.isdecimal() and 0 < int(text) < MAX_TASKS), DEFAULT_WORKERS)

    def _missing_chief(self, counts: dict[str, int]) -> str | None:
        """The chief's job, if a script that is given its cluster names one and cannot do without it."""
        sources = [*self.study.job_sources, *(each.source for each in self.bindings)]
        named = [job for job in CHIEF_JOBS if any(self.study.mentions(source, job) for source in sources)]
        if not named or not self.configured or any(job in counts for job in CHIEF_JOBS):
            return None
        settings = settings_for(self.bindings, stand_ins(counts), self.worker_job, 0)
        trace = self.study.trace(settings, self.study.claimed - set(settings), whole=True)
        if required := [job for job in named if job in trace.lacked]:
            return required[0]
        # A strategy makes its first worker the chief, and so may a legacy script that allows for both.
        says_chief = [truth(each["is_chief"]) for each in trace.of("session") if each["is_chief"].data is not None]
        manages = any(says_chief) or (False not in says_chief and not trace.asked_for.isdisjoint(named))
        return named[0] if self.legacy and not manages else None
