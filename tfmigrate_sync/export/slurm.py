"""An sbatch file."""

import math
import shlex
import sysconfig
from pathlib import Path

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.export.files import Export, Settings, as_argument, from_here, task_command
from tfmigrate_sync.launch.plan import Plan


def export(plan: Plan, settings: Settings, nodes: int | None) -> Export:
    tasks = len(plan.places)
    if nodes and nodes > tasks:
        raise Refusal(f"--nodes is {nodes}, but the job has only {tasks} tasks")
    counts = {"--ps": plan.counts.get(plan.ps_job, 0), "--workers": plan.counts.get(plan.worker_job)}
    can_be_told = plan.worker_job in plan.counts and not plan.job.chief  # else the script's own counts apply
    options = [f"{option}={count}" for option, count in counts.items() if can_be_told]
    mnist = plan.job.mnist and from_here(plan.job.mnist)
    command = task_command(plan, settings, from_here(plan.job.script), mnist, *options)
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH {option}" for option in _allocation(plan, settings, nodes)),
        "# Add your cluster's --partition, --time, --mem and --account above, and its `module load` lines below.",
        "",
        f"cd {_quoted(str(Path.cwd()))} || exit",
        f'export PATH={_quoted(sysconfig.get_path("scripts"))}:"$PATH"',
        "unset TF_CONFIG  # it would take the place of Slurm's variables",
        *["unset SLURM_NTASKS_PER_NODE  # the last nodes may get a task less"] * bool(nodes and tasks % nodes),
        "",
        "# When a task fails, the others name it and end by themselves.",
        f"srun {' '.join(_step(plan, settings))} \\",
        f"  {' '.join(map(_quoted, command))}",
    ]
    path = settings.folder / f"{plan.job.script.stem}.sbatch"
    return Export({path: "\n".join(lines) + "\n"}, [shlex.join(["sbatch", as_argument(from_here(path))])])


def _allocation(plan: Plan, settings: Settings, nodes: int | None) -> list[str]:
    """GPUs are not asked for by task, because a ps would get some too."""
    tasks, trainers = len(plan.places), _trainers(plan)
    options = [f"--job-name={settings.name}", "--output=%x-%j.out"]
    if nodes:
        options += [f"--nodes={nodes}", f"--ntasks-per-node={math.ceil(tasks / nodes)}"]
        options += [f"--gpus-per-node={settings.gpus * math.ceil(trainers / nodes)}"] * bool(settings.gpus)
    else:
        options += [f"--ntasks={tasks}"]
        options += [f"--gpus={settings.gpus * trainers}"] * bool(settings.gpus)
    return options + _common(plan, settings)


def _step(plan: Plan, settings: Settings) -> list[str]:
    spread = [f"--ntasks={len(plan.places)}", "--distribution=cyclic"]
    return [*spread, *_common(plan, settings), "--kill-on-bad-exit=0", "--wait=0"]


def _common(plan: Plan, settings: Settings) -> list[str]:
    """srun inherits neither from sbatch. A coordinator outlives the failure of a worker's node."""
    return [f"--cpus-per-task={settings.cpus}"] * bool(settings.cpus) + ["--no-kill"] * plan.is_coordinated


def _trainers(plan: Plan) -> int:
    """A coordinator computes too little to need a GPU of its own."""
    if plan.is_coordinated:
        return plan.counts.get(plan.worker_job, 1)
    return sum(count for job, count in plan.counts.items() if job != plan.ps_job)


def _quoted(word: str) -> str:
    """sbatch rejects a file in which it finds a DOS line end."""
    return shlex.quote(word).replace("\r\n", "\r''\n")
