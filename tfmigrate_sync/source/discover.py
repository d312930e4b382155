"""Which scripts in a folder set up a cluster."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.source.notebook import is_notebook
from tfmigrate_sync.source.program import load_program
from tfmigrate_sync.source.study import Study
from tfmigrate_sync.source.text import MAX_BYTES
from tfmigrate_sync.source.vocabulary import names_cluster


def find_script(folder: Path) -> Path:
    """The one script in the folder that sets up a cluster, or else the one notebook."""
    scripts, notebooks = files_in(folder, ".py"), files_in(folder, ".ipynb")
    paths = _cluster_scripts(scripts) or _cluster_scripts(notebooks)
    if len(paths) == 1:
        return paths[0]
    if paths:
        raise Refusal(f"several scripts set up a cluster; name one of them: {_listed(paths)}")
    looked_at = f"looked at {_listed(scripts + notebooks)}" if scripts or notebooks else "it has no .py file"
    raise Refusal(f"no script in {folder.absolute()} sets up a cluster ({looked_at}); name the script to run")


def _cluster_scripts(scripts: list[Path]) -> list[Path]:
    """Of a job's several entry files, only the first worker's."""
    studies: list[Study] = []
    unreadable: list[Path] = []
    for path, is_named in _promising(scripts):
        try:
            studies.append(Study(load_program(path)))
        except Refusal:
            unreadable += [path] * is_named  # it may well be the one, and then its error should show
    # A script whose set-up cannot be followed is still a better answer than none: planning says what is wrong.
    found = [each for each in studies if each.sets_up_cluster] or [s for s in studies if s.first_use("ClusterSpec")]
    imported = {module.path for each in found for module in each.program.modules[1:]}
    found = [each for each in found if each.program.script not in imported]
    leading = [each for each in found if not _only_assists(each)]
    programs = [each.program for each in leading or found]
    return sorted([each.notebook.path if each.notebook else each.script for each in programs] + unreadable)


def other_entry_files(study: Study, arguments: tuple[str, ...]) -> Iterator[Study]:
    """The scripts beside this one that start a server."""
    own = {module.path for module in study.program.modules}
    notebook = study.program.notebook
    beside = _promising(files_in(study.program.script.parent, ".py"))
    for path in notebook.entries if notebook else [path for path, _ in beside]:
        if path not in own:
            with suppress(Refusal):
                other = Study(load_program(path, notebook), arguments)
                if other.style == "legacy" and other.survey.of("server"):
                    yield other


def explain_missing_cluster(study: Study) -> Refusal:
    if estimator := study.first_use("estimator", "Estimator"):
        return Refusal("tf.estimator is gone from TensorFlow, and tfmigrate does not provide it", estimator[1])
    if spec := next(iter(study.survey.of("spec")), None):
        return Refusal("the script describes a cluster, but neither starts a server nor connects to one", spec.at)
    if use := study.first_use("ClusterSpec"):
        reason = (
            "the script is too long or too deep to follow" if study.survey.exhausted else "nothing seems to call it"
        )
        return Refusal(f"cannot find how the script reaches this cluster set-up: {reason}", use[1])
    wanted = "tf.train.Server, MultiWorkerMirroredStrategy or ParameterServerStrategy"
    return Refusal(f"the script sets up no cluster: it uses no {wanted}", Location(study.program.script))


def _only_assists(study: Study) -> bool:
    """Whether a legacy script only serves, or can only be a worker after the first."""
    servers = study.survey.of("server")
    if study.style != "legacy" or not servers:
        return False
    only_serves = not study.survey.of("session", "setter") or all(server["job"].data == "ps" for server in servers)
    return only_serves or all(server["index"].known and server["index"].data != 0 for server in servers)


def files_in(folder: Path, suffix: str) -> list[Path]:
    return sorted(path.absolute() for path in folder.glob(f"[!.]*{suffix}") if path.is_file())


def _promising(scripts: list[Path]) -> Iterator[tuple[Path, bool]]:
    """The scripts that name a cluster call, or may import local code that does, and which of the two it is."""
    local = {path.stem for script in scripts[:1] for path in script.parent.glob("*")} | {"path"}
    for path in scripts:
        with suppress(OSError), path.open("rb") as file:
            text = file.read(MAX_BYTES).decode(errors="replace")
            if (is_named := names_cluster(text)) or is_notebook(path) or local.intersection(re.findall(r"\w+", text)):
                yield path, is_named


def _listed(paths: list[Path]) -> str:
    return ", ".join([path.name for path in paths[:20]] + ["..."] * (len(paths) > 20))
