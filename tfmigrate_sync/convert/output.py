"""Writes a conversion into its folder, without losing anything that the user put there."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from tfmigrate_sync.errors import Location, Refusal

# {"version": 1, "files": {path: SHA-256}}: the files that a conversion wrote, as it left them.
MANIFEST = ".converted.json"


def check_folder(folder: Path, sources: Iterable[Path], force: bool, names: Iterable[Path] = ()) -> None:
    """Refuses a folder in which writing `names` would replace a file that a conversion did not leave so."""
    if folder.exists() and not folder.is_dir():
        raise Refusal("the output folder is a file", Location(folder))
    originals = {source.resolve() for source in sources}
    for name in names:
        if (folder / name).resolve() in originals:
            raise Refusal(
                "the conversion would replace this file of the original; choose another -o", Location(folder / name)
            )
    if force or not folder.exists():
        return
    written = _written(folder)
    if written is None:
        if own := sorted(path.name for path in folder.iterdir()):
            listed = ", ".join(own[:3]) + ", ..." * (len(own) > 3)
            raise Refusal(
                f"the output folder holds your own files ({listed}); use another -o, or --force", Location(folder)
            )
        return
    for name in sorted({*map(Path, written), *names}):
        if os.path.lexists(folder / name) and _digest(folder / name) != written.get(name.as_posix()):
            what = "has been edited since it was converted" if name.as_posix() in written else "is your own"
            raise Refusal(f"this file {what}; move it, use another -o, or --force", Location(folder / name))


def write_folder(folder: Path, files: Mapping[Path, str]) -> None:
    earlier = _written(folder) or {}
    try:
        for name, text in files.items():
            _write(folder / name, text)
        for stale in earlier.keys() - {name.as_posix() for name in files}:
            if (folder / stale).resolve().is_relative_to(folder.resolve()) and _digest(folder / stale) == earlier[
                stale
            ]:
                (folder / stale).unlink()
        digests = {name.as_posix(): _digest(folder / name) for name in sorted(files)}
        _write(folder / MANIFEST, json.dumps({"version": 1, "files": digests}, indent=2) + "\n")
    except OSError as error:
        raise Refusal(
            f"cannot write the conversion: {error.strerror}", Location(Path(error.filename or folder))
        ) from None


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text(text, encoding="utf-8", newline="\n")
    draft.replace(path)


def _written(folder: Path) -> dict[str, str] | None:
    try:
        return dict(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""
