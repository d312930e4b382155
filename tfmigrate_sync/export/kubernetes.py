"""A Kubeflow TFJob, and the Dockerfile of its image."""

import json
import os
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.export import image
from tfmigrate_sync.export.files import Export, Settings, as_argument, from_here, task_command
from tfmigrate_sync.export.image import Source
from tfmigrate_sync.launch.converted import stated_counts
from tfmigrate_sync.launch.plan import Plan

PORT = 2222
START_TIMEOUT = 1800  # seconds; a node may first have to pull the image
_REPLICA_TYPES = {"chief": "Chief", "master": "Master", "evaluator": "Evaluator"}


@dataclass(frozen=True)
class Volume:
    claim: str
    path: Path

    @classmethod
    def parse(cls, text: str) -> "Volume":
        if not (found := re.fullmatch(r"([a-z0-9][a-z0-9.-]*):(/[^:]+)", text)):
            raise Refusal(f"--volume is {text!r}, but takes the name of a claim and a folder, such as results:/results")
        return cls(found[1], Path(found[2]))


@dataclass(frozen=True)
class Deployment:
    image: str
    source: Source
    volumes: Sequence[Volume] = ()


def export(plan: Plan, settings: Settings, deployment: Deployment) -> Export:
    if not re.fullmatch(r"\w[\w.:/@-]*", deployment.image, re.ASCII):
        raise Refusal(f"--image is {deployment.image!r}, which is not the name of an image")
    context = _context(plan)
    script, mnist = _inside(plan.job.script, context), _mnist(plan.job.mnist, context, deployment.volumes)
    command = task_command(plan, settings, script, mnist, f"--start-timeout={START_TIMEOUT}")
    pods = {job: _pod(plan, job, command, settings, deployment) for job in plan.counts}
    manifest = _tf_job(plan, settings.name, pods)
    text = yaml.dump(manifest, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)
    recipe, job = settings.folder / "Dockerfile", settings.folder / "tfjob.yaml"
    source = deployment.source
    second_context = [f"--build-context={image.CONTEXT}={source.folder}"] if source.folder else []
    paths = [as_argument(from_here(path)) for path in (recipe, context, job)]
    steps = [
        ["docker", "build", "-t", deployment.image, "-f", paths[0], *second_context, paths[1]],
        ["docker", "push", deployment.image],
        ["kubectl", "apply", "-f", paths[2]],
    ]
    files = {job: text, recipe: image.dockerfile(plan, source, bool(settings.gpus))}
    return Export(files, list(map(shlex.join, steps)))


def _tf_job(plan: Plan, name: str, pods: dict[str, Any]) -> dict[str, Any]:
    types = _REPLICA_TYPES | {plan.ps_job: "PS", plan.worker_job: "Worker"}
    if foreign := plan.counts.keys() - types.keys():
        raise Refusal(f"a TFJob has no place for the script's job {min(foreign)}", Location(plan.job.script))
    replicas = {
        types[job]: {
            "replicas": count,
            # A failed pod that is not restarted fails the job, and only a coordinator can take a worker back.
            "restartPolicy": "OnFailure" if plan.is_coordinated and job == plan.worker_job else "Never",
            "template": pods[job],
        }
        for job, count in plan.counts.items()
    }
    spec = {"runPolicy": {"cleanPodPolicy": "Running"}, "successPolicy": "AllWorkers", "tfReplicaSpecs": replicas}
    return {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "metadata": {"name": _Text(name)}, "spec": spec}


def _pod(plan: Plan, job: str, command: list[str], settings: Settings, deployment: Deployment) -> dict[str, Any]:
    """The operator finds the container and its port by these names."""
    container: dict[str, Any] = {
        "name": "tensorflow",
        "image": _Text(deployment.image),
        "command": list(map(_unexpanded, command)),
        "ports": [{"name": "tfjob-port", "containerPort": PORT}],
    }
    spec: dict[str, Any] = {"containers": [container]}
    if len(plan.places) == 1:  # the operator sets no TF_CONFIG for a lone task
        config = {"cluster": {job: [f"localhost:{PORT}"]}, "task": {"type": job, "index": 0}}
        container["env"] = [{"name": "TF_CONFIG", "value": json.dumps(config)}]
    if settings.cpus:
        container["resources"] = {"requests": {"cpu": settings.cpus}}
    if settings.gpus and _uses_gpus(plan, job):
        container.setdefault("resources", {})["limits"] = {"nvidia.com/gpu": settings.gpus}
    for number, volume in enumerate(deployment.volumes):
        name, claim = f"volume-{number}", {"claimName": _Text(volume.claim)}
        container.setdefault("volumeMounts", []).append({"name": name, "mountPath": _Text(volume.path)})
        spec.setdefault("volumes", []).append({"name": name, "persistentVolumeClaim": claim})
    # A sidecar never exits, so the job would never finish.
    return {"metadata": {"annotations": {"sidecar.istio.io/inject": "false"}}, "spec": spec}


def _uses_gpus(plan: Plan, job: str) -> bool:
    """A coordinator takes the workers to have as many as it has. A converted one leaves the choice to them."""
    return job != plan.ps_job and not (job == "chief" and stated_counts(plan.program))


def _context(plan: Plan) -> Path:
    """The folder that goes into the image: the current one, so that relative paths hold, if the script is in it."""
    script = _normal(plan.job.script)
    context = Path.cwd() if script.is_relative_to(Path.cwd()) else script.parent
    for module in plan.modules:
        if not _normal(module.path).is_relative_to(context):
            message = f"the script imports this, but only {context} goes into the image; export from a folder above"
            raise Refusal(message, Location(module.path))
    return context


def _mnist(folder: Path | None, context: Path, volumes: Sequence[Volume]) -> Path | None:
    if folder is None or any(folder.is_relative_to(volume.path) for volume in volumes):
        return folder
    if not (_normal(folder).is_relative_to(context) and folder.is_dir()):
        raise Refusal(f"--mnist must be a folder in {context}, which goes into the image, or on a --volume")
    return _inside(folder, context)


def _inside(path: Path, context: Path) -> Path:
    return _normal(path).relative_to(context)


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))


class _Text(str):
    """A user's text. Kubernetes takes more bare words for numbers and booleans than PyYAML does, such as `y`."""


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: _Text) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style='"')


_Dumper.add_representer(_Text, _Dumper.represent_text)


def _unexpanded(word: str) -> _Text:
    """Kubernetes replaces `$(NAME)` and `$$` in a command, and garbles a letter beyond ASCII that follows a `$`."""
    if re.search("[\ud800-\udfff]", word):
        raise Refusal(f"the argument {word!r} is not UTF-8, which is all that Kubernetes can pass on")
    return _Text(re.sub(r"\$(?=[$(]|[^\x00-\x7f])", "$$", word))
