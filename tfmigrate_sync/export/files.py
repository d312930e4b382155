"""What both exports share: the task's command, and writing the result."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.plan import Plan

LONGEST_NAME = 49  # Kubernetes adds up to "-evaluator-127", and allows 63 characters


@dataclass(frozen=True)
class Export:
    files: Mapping[Path, str]
    next_steps: list[str]  # shell commands


@dataclass(frozen=True)
class Settings:
    name: str
    folder: Path  # where the files go
    gpus: int = 0  # for each worker
    cpus: int | None = None  # for each task
    verbose: bool = False


def task_command(plan: Plan, settings: Settings, script: Path, mnist: Path | None, *options: str) -> list[str]:
    """The paths are as the task will see them."""
    given = {"mnist": mnist, "max-steps": plan.job.max_steps, "gpus": settings.gpus if settings.gpus > 1 else None}
    words = ["tfmigrate", "task", as_argument(script), *options]
    words += [f"--{name}={value}" for name, value in given.items() if value] + ["--verbose"] * settings.verbose
    return [*words, "--", *plan.job.arguments] if plan.job.arguments else words


def as_argument(path: Path) -> str:
    """So that no program takes it for an option."""
    return f"./{path}" if str(path).startswith("-") else str(path)


def from_here(path: Path) -> Path:
    return Path(str(Location(path.absolute())))


def job_name(given: str | None, script: Path) -> str:
    """Kubernetes' rule for names, which suits Slurm too."""
    if given is None:
        plain = unicodedata.normalize("NFKD", script.stem).encode("ascii", "ignore").decode().lower()
        return "-".join(re.findall("[a-z0-9]+", plain)).lstrip("0123456789-")[:LONGEST_NAME].rstrip("-") or "train"
    if not re.fullmatch("[a-z]([a-z0-9-]*[a-z0-9])?", given) or len(given) > LONGEST_NAME:
        rule = f"up to {LONGEST_NAME} small letters, digits and inner hyphens, with a letter first"
        raise Refusal(f"--name is {given!r}, but a job's name is {rule}")
    return given


def write(export: Export, force: bool) -> None:
    """Writes nothing if any file would be lost."""
    contents = {path: text.encode(errors="surrogateescape") for path, text in export.files.items()}
    try:
        for path, content in contents.items():
            if not force and path.exists() and path.read_bytes() != content:
                raise Refusal("this file exists, and differs; give --force to replace it, or -o DIR", Location(path))
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise Refusal(f"cannot write this: {error.strerror}", Location(path)) from None
