"""Which scripts in a folder set up a cluster."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.source.flow.sinks import STRATEGIES
from tfmigrate_sync.source.program import load_program
from tfmigrate_sync.source.study import Study
from tfmigrate_sync.source.text import MAX_BYTES

CLUSTER_NAMES = ("ClusterSpec", "Server", "replica_device_setter", *STRATEGIES)


def find_script(folder: Path) -> Path:
    """The one script in the folder that sets up a cluster. Of a job's several entry files, the first worker's."""
    studies: list[Study] = []
    unreadable: list[Path] = []
    for path, names_cluster in _promising(folder):
        try:
            studies.append(Study(load_program(path)))
        except Refusal:
            unreadable += [path] * names_cluster  # it may well be the one, and then its error should show
    # A script whose set-up cannot be followed is still a better answer than none: planning says what is wrong.
    found = [each for each in studies if each.sets_up_cluster] or [s for s in studies if s.first_use("ClusterSpec")]
    imported = {module.path for each in found for module in each.program.modules[1:]}
    found = [each for each in found if each.program.script not in imported]
    leading = [each for each in found if not _only_assists(each)]
    paths = sorted([each.program.script for each in leading or found] + unreadable)
    if len(paths) == 1:
        return paths[0]
    if paths:
        raise Refusal(f"several scripts set up a cluster; name one of them: {_listed(paths)}")
    scripts = _scripts(folder)
    looked_at = f"looked at {_listed(scripts)}" if scripts else "it has no .py file"
    raise Refusal(f"no script in {folder.absolute()} sets up a cluster ({looked_at}); name the script to run")


def other_entry_files(study: Study, arguments: tuple[str, ...]) -> Iterator[Study]:
    """The scripts beside this one that start a server."""
    own = {module.path for module in study.program.modules}
    for path, _ in _promising(study.program.script.parent):
        if path not in own:
            with suppress(Refusal):
                other = Study(load_program(path), arguments)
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


def _scripts(folder: Path) -> list[Path]:
    return sorted(path.absolute() for path in folder.glob("*.py") if path.is_file() and not path.name.startswith("."))


def _promising(folder: Path) -> Iterator[tuple[Path, bool]]:
    """The scripts that name a cluster call, or may import local code that does, and which of the two it is."""
    local = {path.stem.encode() for path in folder.glob("*")} | {b"path"}
    for path in _scripts(folder):
        with suppress(OSError), path.open("rb") as file:
            words = set(re.findall(rb"\w+", file.read(MAX_BYTES)))
            names_cluster = not words.isdisjoint(name.encode() for name in CLUSTER_NAMES)
            if names_cluster or words & local:
                yield path, names_cluster


def _listed(paths: list[Path]) -> str:
    return ", ".join([path.name for path in paths[:20]] + ["..."] * (len(paths) > 20))
