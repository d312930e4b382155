"""`tfmigrate convert`."""

import argparse
import difflib
import os
import shlex
from pathlib import Path

from tfmigrate_sync.cli.options import add_cluster_options, job_from
from tfmigrate_sync.launch.launcher import Launcher
from tfmigrate_sync.launch.plan import Plan, plan_job


def configure(parser: argparse.ArgumentParser) -> None:
    add_cluster_options(parser)
    parser.add_argument("script", type=Path, metavar="SCRIPT", help="the legacy script")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="where to write (default: <stem>_tf2 beside it)"
    )
    parser.add_argument("--strategy", choices=["mirrored", "ps"], help="the target (default: what keeps its meaning)")
    parser.add_argument("--force", action="store_true", help="replace files that you wrote or edited")
    parser.add_argument("--diff", action="store_true", help="show the edits; write and verify nothing")


def execute(options: argparse.Namespace) -> int:
    with Launcher(options.verbose) as launcher:
        # TensorFlow is loading in the meantime.
        from tfmigrate_sync.cli.verify import report, verify_with_progress
        from tfmigrate_sync.convert.convert import convert
        from tfmigrate_sync.convert.output import check_folder, write_folder

        job = job_from(options, options.script)
        plan = plan_job(job)
        folder = (options.output or job.script.with_name(f"{job.script.stem}_tf2")).absolute()
        sources = [module.path for module in plan.program.modules]
        if not options.diff:
            check_folder(folder, sources, options.force, [Path(job.script.name)])
        converted = convert(launcher, plan, folder=folder, strategy=options.strategy)
        if options.diff:
            _show_edits(plan, converted.files, converted.root)
        else:
            check_folder(folder, sources, options.force, converted.files)
            write_folder(folder, converted.files)
        for remark in converted.remarks:
            print(remark)
        print(f"target: {converted.target.strategy}, because {converted.target.reason}")
        script = os.path.relpath(folder / converted.script)
        if not converted.is_whole:
            where = "" if options.diff else f" They are marked TODO in {os.path.relpath(folder)}."
            print(f"not comparable: the lines listed as LEFT are not converted.{where}")
            return 3
        if options.diff:
            return 0
        _show_how_to_run(script, plan, options, converted.target.has_servers)
        if converted.target.change:
            print(f"not comparable: {converted.target.change}")
            return 3
        return report(verify_with_progress(launcher, job, folder / converted.script, verbose=options.verbose))


def _show_edits(plan: Plan, files: dict[Path, str], root: Path) -> None:
    for module in plan.program.modules:
        name = module.path.relative_to(root)
        old, new = (text.splitlines(keepends=True) for text in (module.text, files[name]))
        print("".join(difflib.unified_diff(old, new, f"a/{name}", f"b/{name}")), end="")


def _show_how_to_run(script: str, plan: Plan, options: argparse.Namespace, has_servers: bool) -> None:
    servers = plan.counts.get(plan.ps_job, 0)
    words = ["tfmigrate", "run", *["--ps", str(max(servers, 1))] * has_servers]
    words += ["--workers", str(sum(plan.counts.values()) - servers)]
    words += ["--mnist", str(options.mnist)] * bool(options.mnist)
    words += [script, *(["--", *plan.own_arguments] if plan.own_arguments else [])]
    print(f"wrote {script}")
    print(f"  run it here: {shlex.join(words)}")
    print("  or with plain python and TF_CONFIG, where it listens on every interface, as TensorFlow does", flush=True)
