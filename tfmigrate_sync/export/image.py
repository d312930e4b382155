"""A Dockerfile for an image that holds tfmigrate and the user's folder."""

import ast
import json
import re
import sys
from dataclasses import dataclass
from importlib.metadata import distribution, packages_distributions
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.plan import Plan
from tfmigrate_sync.source.imports import imported_names

WORKDIR = Path("/job")
CONTEXT = "tfmigrate"  # the name of the second build context, for a source on this machine
_UNPACKED = "/tmp/tfmigrate"
_PROJECT = ("pyproject.toml", "README.md", "tfmigrate_sync", "compat")  # all that a build reads
_PROVIDED = {"tensorflow", "tensorflow_datasets", "keras", "tf_keras", "tf_slim", "tensorboard", "absl", "numpy"}


@dataclass(frozen=True)
class Source:
    """Where the image gets tfmigrate from."""

    requirement: str  # a URL, or a path in the image
    folder: Path | None = None  # the second build context
    copied: tuple[str, ...] = ()  # from there


def find_source(given: str | None) -> Source:
    """A wheel, a folder or a URL. By default it is the one that this copy was installed from."""
    text = given or _own_origin()
    if re.match(r"(git\+)?file://", text):
        quoted = urlsplit(text).path
        text = url2pathname(quoted.partition("@")[0] if text.startswith("git+") else quoted)
    elif re.match(r"[a-z+]+://", text):
        return Source(text)
    path = Path(text).absolute()
    if path.suffix == ".whl" and path.is_file():
        return Source(f"{_UNPACKED}/{path.name}", path.parent, (path.name,))
    if all((path / name).exists() for name in _PROJECT):
        return Source(_UNPACKED, path, _PROJECT)
    raise Refusal("this is neither tfmigrate's wheel nor its folder; give one, or a URL, as --install", Location(path))


def dockerfile(plan: Plan, source: Source, gpus: bool) -> str:
    imported = _imported(plan)
    extras = ",".join(["datasets"] * ("tensorflow_datasets" in imported) + ["gpu"] * gpus)
    suffix = f"[{extras}]" if extras else ""
    own = source.requirement + suffix if source.folder else f"tfmigrate{suffix} @ {source.requirement}"
    installed = packages_distributions()
    libraries = sorted({installed[name][0] for name in imported - _PROVIDED if name in installed})
    variant = "" if source.requirement.startswith("git+") else "-slim"  # which has no git
    lines = [
        f"FROM python:{sys.version_info.major}.{sys.version_info.minor}{variant}",
        *(f"COPY --from={CONTEXT} {_words(name, f'{_UNPACKED}/{name}')}" for name in source.copied),
        "# Add any other package that your script needs.",
        f"RUN {_words('pip', 'install', '--no-cache-dir', own, *libraries)}",
        f"WORKDIR {WORKDIR}",
        "COPY . .",
    ]
    return "\n".join(lines) + "\n"


def _own_origin() -> str:
    """Installers record it as PEP 610 says."""
    match json.loads(distribution("tfmigrate").read_text("direct_url.json") or "{}"):
        case {"url": url, "vcs_info": {"vcs": system, "commit_id": commit}}:
            return f"{system}+{url}@{commit}"
        case {"url": url}:
            return url
    raise Refusal("give --install: tfmigrate's wheel, folder or URL, from which the image is to install it")


def _imported(plan: Plan) -> set[str]:
    """The top-level names of the modules that are not the user's own."""
    modules = plan.modules
    names = {name for module in modules for name in imported_names(ast.parse(module.text), module.package)}
    return {name.partition(".")[0] for name in names} - {module.name.partition(".")[0] for module in modules}


def _words(*words: str) -> str:
    """In this form no shell reads them."""
    return json.dumps(words, ensure_ascii=False)
