"""`tfmigrate convert`: rewrites a legacy script, or repairs one of TensorFlow 2."""

import argparse
import difflib
import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tfmigrate_sync.cli.console import Console
from tfmigrate_sync.cli.options import add_cluster_options, explaining, job_from
from tfmigrate_sync.convert.output import check_folder, write_folder
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.launcher import Launcher
from tfmigrate_sync.launch.plan import Plan, plan_job
from tfmigrate_sync.source.notebook import write_data_files

if TYPE_CHECKING:  # these are imported when TensorFlow is loading
    from tfmigrate_sync.convert.rewrite import Converted
    from tfmigrate_sync.repair.repair import Repaired


def configure(parser: argparse.ArgumentParser) -> None:
    add_cluster_options(parser)
    parser.add_argument("script", type=Path, metavar="SCRIPT", help="the script or notebook")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="where to write (default: <stem>_tf2 beside it)"
    )
    parser.add_argument("--strategy", choices=["mirrored", "ps"], help="the target (default: what keeps its meaning)")
    parser.add_argument("--force", action="store_true", help="replace files that you wrote or edited")
    parser.add_argument("--diff", action="store_true", help="show the edits; write and verify nothing")


def execute(options: argparse.Namespace) -> int:
    with Launcher(options.verbose) as launcher, explaining(options.script):
        write_data_files(options.script)
        plan = plan_job(job_from(options, options.script))
        script = plan.job.script
        folder = (options.output or script.with_name(f"{script.stem}_tf2")).absolute()
        if not options.diff:
            check_folder(folder, _sources(plan), options.force, [Path(script.name)])
        return (_convert if plan.kind == "legacy" else _repair)(launcher, plan, folder, options)


def _convert(launcher: Launcher, plan: Plan, folder: Path, options: argparse.Namespace) -> int:
    from tfmigrate_sync.cli.verify import report, verify_with_progress
    from tfmigrate_sync.convert.convert import convert

    converted = convert(launcher, plan, folder=folder, strategy=options.strategy)
    target = converted.target
    if options.diff:
        _show_edits(plan, converted)
    converted = _in_notebook(converted, plan)
    _deliver(converted, plan, folder, options)
    print(f"target: {target.strategy}, because {target.reason}")
    if not converted.is_whole:
        where = "" if options.diff else f" They are marked TODO in {os.path.relpath(folder)}."
        print(f"not comparable: the lines listed as LEFT are not converted.{where}")
        return 3
    if options.diff:
        return 0
    _show_how_to_run(converted, plan, folder, target.has_servers)
    if target.change:
        print(f"not comparable: {target.change}")
        return 3
    return report(verify_with_progress(launcher, plan.job, folder / converted.script, verbose=options.verbose))


def _in_notebook(converted: "Converted", plan: Plan) -> "Converted":
    from tfmigrate_sync.convert.notebook import Restart, as_script_writer, with_notebook

    def start(script: str) -> str:
        return "!" + shlex.join(_run_command(script, plan, converted.target.has_servers))

    if not (notebook := plan.program.notebook):
        return converted
    if plan.program.script == notebook.path and converted.target.has_servers:
        return as_script_writer(converted, notebook, start)
    launches = [launch for launch in notebook.launches if launch.script in _sources(plan)]
    script = os.path.relpath(plan.program.script, notebook.path.parent)
    return with_notebook(converted, notebook, [Restart(launches, [start(script)])])


def _repair(launcher: Launcher, plan: Plan, folder: Path, options: argparse.Namespace) -> int:
    from tfmigrate_sync.convert.notebook import with_notebook
    from tfmigrate_sync.repair.repair import repair

    has_servers = plan.kind == "parameter_server"
    if options.strategy not in (None, "ps" if has_servers else "mirrored"):
        raise Refusal("a TensorFlow 2 script keeps its strategy; leave out --strategy", Location(plan.program.script))
    repaired = repair(plan.program, plan.own_arguments)
    if options.diff:
        _show_edits(plan, repaired)
    if notebook := plan.program.notebook:
        repaired = with_notebook(repaired, notebook, repaired.restarts)
    _deliver(repaired, plan, folder, options)
    if not repaired.remarks:
        print("nothing to repair: the copy has the same code")
    if not repaired.is_whole:
        print("repaired in part: the lines listed as LEFT are still faulty")
        return 3
    if options.diff:
        return 0
    _show_how_to_run(repaired, plan, folder, has_servers)
    if repaired.needs_keras_2:
        print("  it needs Keras 2: pip install tf-keras", flush=True)
    return _try_out(launcher, plan, folder / repaired.script, repaired.needs_keras_2, options.verbose)


def _try_out(launcher: Launcher, original: Plan, script: Path, keras_2: bool, verbose: bool) -> int:
    from tfmigrate_sync.repair.trial import STEPS, try_out

    def show(task: str, line: str) -> None:
        print(f"{task} | {line}", file=sys.stderr)

    job = replace(original.job, ps=original.counts.get(original.ps_job), workers=_trainers(original) or None)
    with explaining(script):
        plan = plan_job(replace(job, script=script, chief=None))
        trial = try_out(launcher, plan, keras_2, show if verbose else None)
    if failure := trial.failure:
        Console().failure(replace(failure, location=failure.location and plan.program.locate(failure.location)))
        print("fails: the copy did not get through a short run on a local cluster")
        return 1
    run = f"a run of up to {STEPS} updates on {len(plan.places)} local tasks"
    print(f"not shown to train: in {run}, {trial.doubt}" if trial.doubt else f"trains: {run} changed the weights")
    return 3 if trial.doubt else 0


def _sources(plan: Plan) -> list[Path]:
    return [plan.job.script, *(module.path for module in plan.modules)]


def _deliver(output: "Converted | Repaired", plan: Plan, folder: Path, options: argparse.Namespace) -> None:
    if not options.diff:
        check_folder(folder, _sources(plan), options.force, output.files)
        write_folder(folder, output.files)
    remarks = (replace(remark, location=plan.program.locate(remark.location)) for remark in output.remarks)
    for remark in sorted(remarks):
        print(remark)


def _show_edits(plan: Plan, output: "Converted | Repaired") -> None:
    for module in plan.program.modules:
        name = module.path.relative_to(output.root)
        old, new = (text.splitlines(keepends=True) for text in (module.text, output.files[name]))
        print("".join(difflib.unified_diff(old, new, f"a/{name}", f"b/{name}")), end="")


def _show_how_to_run(output: "Converted | Repaired", plan: Plan, folder: Path, has_servers: bool) -> None:
    script = os.path.relpath(folder / output.script)
    given = os.path.relpath(folder / plan.job.script.relative_to(output.root)) if plan.program.notebook else script
    print(f"wrote {given}")
    print(f"  run it here: {shlex.join(_run_command(script, plan, has_servers))}")
    print("  or with plain python and TF_CONFIG, where it listens on every interface, as TensorFlow does", flush=True)


def _run_command(script: str, plan: Plan, has_servers: bool) -> list[str]:
    words = ["tfmigrate", "run"]
    if workers := _trainers(plan):  # none, for a coordinator that makes its own cluster
        words += [*["--ps", str(max(plan.counts.get(plan.ps_job, 0), 1))] * has_servers, "--workers", str(workers)]
    words += ["--mnist", str(plan.job.mnist)] * bool(plan.job.mnist)
    return [*words, script, *(["--", *plan.own_arguments] if plan.own_arguments else [])]


def _trainers(plan: Plan) -> int:
    """A chief is one of them, unless it only coordinates."""
    return sum(plan.counts.values()) - plan.counts.get(plan.ps_job, 0) - plan.is_coordinated
