"""Which tasks a job has, and what each is started with."""

import ast
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.source.program import Program, load_program
from tfmigrate_sync.source.roles import Input


@dataclass(frozen=True)
class TaskPlan:
    job: str
    index: int
    script: Path
    arguments: tuple[str, ...]
    environment: dict[str, str]


@dataclass(frozen=True)
class Plan:
    job: Job
    program: Program
    kind: Literal["legacy", "mirrored", "parameter_server"]
    counts: dict[str, int]
    inputs: tuple[Input, ...]
    fixed_counts: bool = False

    def tasks(self, cluster: Mapping[str, Sequence[str]]) -> list[TaskPlan]:
        tasks = []
        for job, hosts in cluster.items():
            for index in range(len(hosts)):
                words = []
                for each in self.inputs:
                    value = {"job": job, "index": index}.get(each.meaning, ",".join(cluster.get(each.job or "", [])))
                    words.append(f"--{each.name}={value}" if each.channel == "flag" else str(value))
                config = json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})
                environment = {} if self.kind == "legacy" else {"TF_CONFIG": config}
                tasks.append(TaskPlan(job, index, self.program.script, (*words, *self.job.arguments), environment))
        return tasks


def plan_job(job: Job) -> Plan:
    program = load_program(job.script)
    text = "".join(module.text for module in program.modules)
    counts = {"ps": job.ps or 1, "worker": job.workers or 2}
    if "MultiWorkerMirroredStrategy" in text:
        return Plan(job, program, "mirrored", {"worker": counts["worker"]}, ())
    if "ParameterServerStrategy" in text:
        return Plan(job, program, "parameter_server", {"chief": 1, **counts}, ())
    if "ClusterSpec" not in text:
        raise Refusal("this script sets up no cluster", Location(job.script))
    known = {"job_name": ("job", None), "task_index": ("index", None), "task_id": ("index", None)}
    known |= {"ps_hosts": ("hosts", "ps"), "worker_hosts": ("hosts", "worker")}
    inputs = []
    for node in ast.walk(ast.parse(program.modules[0].text)):
        match node:
            case ast.Call(args=[ast.Constant(value=str(name)), *_]) if name.lstrip("-") in known:
                meaning, whose = known[name.lstrip("-")]
                inputs.append(Input(meaning, "flag", name.lstrip("-"), whose, Location(job.script, node.lineno)))
    if not inputs:
        inputs = [
            Input("job", "argv", "1", None, Location(job.script)),
            Input("index", "argv", "2", None, Location(job.script)),
        ]
    fixed = not any(each.meaning == "hosts" for each in inputs)
    if fixed and not job.workers:
        counts["worker"] = max(text.count("localhost:") - 1, 1)
    return Plan(job, program, "legacy", counts, tuple(inputs), fixed)
