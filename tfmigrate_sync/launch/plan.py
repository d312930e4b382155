"""Which tasks a job has, and what each is started with. Addresses and devices are left to the launcher."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.converted import stated_counts
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.source import plain_server
from tfmigrate_sync.source.command_line import TF_CONFIG, Settings
from tfmigrate_sync.source.counts import Layout, lay_out
from tfmigrate_sync.source.discover import explain_missing_cluster, other_entry_files
from tfmigrate_sync.source.hosts import Binding, cluster_sighting, shape_of, stand_ins, with_addresses
from tfmigrate_sync.source.program import Module, Program, load_program, read_module
from tfmigrate_sync.source.roles import Input, Roles, Task
from tfmigrate_sync.source.study import CHIEF_JOBS, Study, Style


@dataclass(frozen=True)
class TaskPlan:
    job: str
    index: int
    program: Program
    arguments: tuple[str, ...]
    environment: dict[str, str]

    @property
    def script(self) -> Path:
        return self.program.script


@dataclass(frozen=True)
class Plan:
    job: Job
    program: Program  # the first worker's; other tasks may have entry files of their own
    kind: Style
    counts: dict[str, int]
    inputs: tuple[Input, ...]  # those of `program` that the launcher sets
    own_arguments: tuple[str, ...]  # the user's, less the flags among `inputs`
    fixed_counts: bool  # whether the script hard-codes its workers
    ps_job: str  # "ps" and "worker", unless the script has other names for them
    worker_job: str
    _tasks: tuple[TaskPlan, ...]  # with stand-ins for the addresses

    @property
    def places(self) -> list[Task]:
        return [(task.job, task.index) for task in self._tasks]

    @property
    def modules(self) -> list[Module]:
        """The user's files, of all tasks."""
        modules = (module for task in self._tasks for module in task.program.modules)
        return list(dict.fromkeys(module for module in modules if module.path != Path(plain_server.__file__)))

    @property
    def chief_job(self) -> str:
        return next((job for job in CHIEF_JOBS if job in self.counts), self.worker_job)

    @property
    def is_coordinated(self) -> bool:
        """Whether the chief alone runs the training, on tasks that only serve."""
        return self.kind == "parameter_server" and "chief" in self.counts

    def waits_for(self, job: str) -> bool:
        """Training is over when the tasks of all such jobs have ended."""
        return job == self.chief_job if self.is_coordinated else job != self.ps_job

    def with_module(self, changed: Module) -> "Plan":
        """The same plan, with another text for one of the modules."""

        def edited(program: Program) -> Program:
            return replace(program, modules=tuple(changed if m.path == changed.path else m for m in program.modules))

        tasks = tuple(replace(task, program=edited(task.program)) for task in self._tasks)
        return replace(self, program=edited(self.program), _tasks=tasks)

    def tasks(self, cluster: Mapping[str, Sequence[str]]) -> list[TaskPlan]:
        addresses = [cluster[task.job][task.index] for task in self._tasks]
        return [
            replace(
                task,
                arguments=tuple(with_addresses(word, addresses) for word in task.arguments),
                environment={name: with_addresses(text, addresses) for name, text in task.environment.items()},
            )
            for task in self._tasks
        ]


def plan_job(job: Job) -> Plan:
    study = Study(load_program(job.script), job.arguments)
    if not study.sets_up_cluster:
        raise explain_missing_cluster(study)
    stated = stated_counts(study.program)
    ps = stated.get("ps") if job.ps is None else job.ps
    workers = stated.get("workers") if job.workers is None else job.workers
    entry = _Entry(study, _with_chief(lay_out(study, ps, workers), job.chief))
    if own_cluster := entry.roles.own_cluster:
        return _single_task(job, entry, own_cluster)
    entries = [entry, *_companions(entry, job)]
    layout = entry.layout
    # The job is the workers' program, also when the user named the file for the ps.
    main = next((each for each in entries if (layout.worker_job, 0) in each.settings), entry)
    tasks = tuple(_task_plan(task, entries, main) for task in layout.tasks)
    return Plan(
        job,
        main.program,
        study.style,
        layout.counts,
        tuple(main.inputs.values()),
        main.study.command_line.without(main.inputs),
        layout.fixed,
        layout.ps_job,
        layout.worker_job,
        tasks,
    )


def _with_chief(layout: Layout, chief: str | None) -> Layout:
    if chief and layout.chief[0] not in CHIEF_JOBS and any(each.form == "config" for each in layout.bindings):
        return replace(layout, counts={chief: 1} | layout.counts)
    return layout


def _single_task(job: Job, entry: "_Entry", own_cluster: Mapping[str, int]) -> Plan:
    """A coordinator that starts its cluster within its own process is the only task."""
    for name, option, asked in ("ps", "--ps", job.ps), ("worker", "--workers", job.workers):
        if asked not in (None, own_cluster[name]):
            message = f"{option} is {asked}, but the script starts {own_cluster[name]} by itself; leave {option} out"
            raise Refusal(message, entry.study.places[0].at)
    task = TaskPlan("chief", 0, entry.program, job.arguments, {})
    return Plan(job, entry.program, "parameter_server", {"chief": 1}, (), job.arguments, True, "ps", "worker", (task,))


class _Entry:
    """One entry file, with the settings for each task that it can be."""

    def __init__(self, study: Study, layout: Layout) -> None:
        self.study, self.layout = study, layout
        # On a strategy script the old habits would hide what plain Python rejects, and converted code must not.
        self.program = replace(study.program, old_libraries=study.style == "legacy")
        self.roles = Roles(study, layout)
        self.settings: dict[Task, Settings] = {}
        for task in layout.tasks:
            if self._takes_part(task) and (found := self.roles.settings(task)) is not None:
                self.settings[task] = found
        self.inputs = self.roles.inputs(self.settings)
        meanings = {each.meaning for each in self.inputs.values()}
        if not self.roles.starts_server and meanings <= {"job", "hosts", "count"}:
            # A client that cannot tell one worker from another drives them all.
            self.settings = {task: given for task, given in self.settings.items() if task == layout.chief}
        self._refuse_given_roles()
        self._check_sizes()

    def _takes_part(self, task: Task) -> bool:
        """A coordinator's script need not have any code for its workers and parameter servers."""
        coordinates_only = self.study.style == "parameter_server" and not self.study.first_use("Server")
        return task == self.layout.chief or not coordinates_only

    def _refuse_given_roles(self) -> None:
        line = self.study.command_line
        roles = [source for source, each in self.inputs.items() if each.meaning in ("job", "index", "rank")]
        given = [source for source in roles if source in line.flags or line.spells_out(roles, self.layout.counts)]
        if given:
            message = f"leave out {given[0]}: tfmigrate starts every task, and gives each its own"
            raise Refusal(message, given[0].defined_at)

    def _check_sizes(self) -> None:
        """The script must come to the cluster that it is part of."""
        if self.study.style != "legacy" or not self.settings:
            return
        trace = self.study.trace(next(iter(self.settings.values())))
        if not (sighting := cluster_sighting(trace)):
            return
        sizes = {job: len(hosts) - hosts.count("") for job, hosts in shape_of(trace).items() if hosts is not None}
        for job, size in sizes.items():
            wanted = self.layout.counts.get(job, 0)
            if size != wanted and not (job == self.layout.ps_job and 0 < size < wanted):
                message = f"the job has {wanted} {job} tasks, but told so, the script lists {size}"
                raise Refusal(message, sighting["cluster"].data[job].at or sighting.at)


def _companions(entry: _Entry, job: Job) -> list[_Entry]:
    """The entry files beside the script that describe the same cluster, if the script cannot be every task."""
    layout = entry.layout
    if len(entry.settings) in (0, len(layout.tasks)) or entry.study.style != "legacy" or not entry.roles.starts_server:
        return []
    found = []
    for study in other_entry_files(entry.study, job.arguments):
        try:
            other = _Entry(study, lay_out(study, layout.counts.get(layout.ps_job), layout.counts[layout.worker_job]))
        except Refusal:
            continue  # it belongs to another job
        if other.layout.counts == layout.counts and other.settings.keys().isdisjoint(entry.settings):
            found.append(other)
    return found


def _task_plan(task: Task, entries: list[_Entry], main: _Entry) -> TaskPlan:
    able = [each for each in entries if task in each.settings]
    if len(able) > 1:
        names = ", ".join(each.program.script.name for each in able)
        raise Refusal(f"several files can be {task[0]} {task[1]} of this job; keep only one of them here: {names}")
    if not able:
        return _plain_server(task, entries[0])
    entry = able[0]
    line = entry.study.command_line
    # The user's arguments are meant for the workers. A ps file of its own gets only the flags that it defines.
    serves_only = entry is not main and all(job == entry.layout.ps_job for job, _ in entry.settings)
    return TaskPlan(*task, entry.program, *(line.only_flags() if serves_only else line).render(entry.settings[task]))


def _plain_server(task: Task, entry: _Entry) -> TaskPlan:
    study, layout = entry.study, entry.layout
    servers = study.survey.of("server")
    meant_for_others = task[0] == layout.ps_job and not study.may_start(*task)
    if study.style == "legacy" and entry.roles.starts_server and not meant_for_others:
        reason = "no flag, argument or environment variable decides that, and no file beside it is that task"
        where = servers[-1].at if servers else Location(study.program.script)
        raise Refusal(f"cannot make the script run as {task[0]} {task[1]}: {reason}", where)
    script = Path(plain_server.__file__)
    config = Binding(TF_CONFIG, "config").spell(stand_ins(layout.counts), *task)
    environment = {} if study.style == "legacy" else {TF_CONFIG.name: config}
    return TaskPlan(*task, Program(script, (read_module(script, "__main__"),)), (config,), environment)
