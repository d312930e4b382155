"""A Jupyter notebook as source files: its own Python cells as one, and each file that a cell writes."""

import json
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.source import magics
from tfmigrate_sync.source.shell import Command, commands_in
from tfmigrate_sync.source.text import MAX_BYTES, read_bytes

MAX_NOTEBOOK_BYTES = 64 * 2**20  # outputs included
CELL_MARK = "# %% cell "  # with its number, opens each cell in the Python of the notebook itself
PYTHON_2_MARK = "#!python2"

_WRITES = re.compile(r"%%(?:writefile|file)\s+(-a\s+|--append\s+)?(['\"]?)(.+?)\2(\s+-a|\s+--append)?\s*")
_SHELL = re.compile(r"%%(bash|sh|shell|system|script\s+(--\S+\s+)*(ba)?sh)\b")
_STARTS_FROM_PYTHON = re.compile(r"\b(Popen|system|run|call|start_tasks)\(.*?([\w./-]{1,255}\.py)\b")
_WRAPS_PYTHON = re.compile(r"%%(time|timeit|capture|prun)\b")


class Line(NamedTuple):
    """Cells, of every kind, and their lines count from 1."""

    cell: int
    number: int
    text: str


@dataclass(frozen=True)
class Launch:
    """A line that starts a script, such as `!python main.py`."""

    command: Command
    script: Path
    at: Location
    lines: list[str]  # as they were typed


@dataclass(eq=False)
class Notebook:
    path: Path
    cells: dict[int, str]  # the source of each code cell
    # By the path that each would have. The notebook's own Python has the notebook's.
    files: dict[Path, list[Line]] = field(default_factory=lambda: defaultdict(list))
    launches: list[Launch] = field(default_factory=list)

    def text(self, path: Path) -> str:
        return "".join(f"{line.text}\n" for line in self.files[path])

    @property
    def written(self) -> list[Path]:
        return [path for path in self.files if path != self.path]

    @property
    def entries(self) -> list[Path]:
        """What may be a job's script, the likeliest first."""
        launched = [each.script for each in self.launches if each.script in self.files or os.path.isfile(each.script)]
        scripts = [path for path in self.written if path.suffix == ".py"]
        return list(dict.fromkeys([*reversed(launched), self.path, *reversed(scripts)]))

    def line(self, location: Location) -> str:
        """The text at a place in a cell."""
        return "".join(self.cells[location.cell].split("\n")[location.line - 1 : location.line])

    def locate(self, location: Location) -> Location:
        """The place in the notebook of a place in one of its files."""
        if location.cell or not (lines := self.files.get(location.path)):
            return location
        if not location.line:
            return Location(self.path)
        line = lines[min(location.line, len(lines)) - 1]
        return Location(self.path, line.number, location.column, line.cell)


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def read_document(path: Path) -> dict[str, Any]:
    """The notebook's JSON, with the source of each cell as one text."""
    try:
        document = json.loads(read_bytes(path, MAX_NOTEBOOK_BYTES))
        if document["nbformat"] < 4:
            advice = "`jupyter nbconvert --to notebook` brings it up to date"
            raise Refusal(f"the notebook has format {document['nbformat']}; {advice}", Location(path))
        for cell in document["cells"]:
            cell["source"] = re.sub(r"\r\n?", "\n", "".join(cell.get("source", "")))
            cell["source"].encode()  # JSON can spell half of a character
    except json.JSONDecodeError as error:
        raise Refusal(f"the notebook is not valid JSON: {error.msg}", Location(path, error.lineno)) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Refusal("this is not a Jupyter notebook", Location(path)) from None
    return document


def read_notebook(path: Path) -> Notebook:
    document = read_document(path)
    cells = {at: cell["source"] for at, cell in enumerate(document["cells"], 1) if cell.get("cell_type") == "code"}
    if sum(map(len, cells.values())) > MAX_BYTES:
        raise Refusal(f"the notebook has more than {MAX_BYTES // 2**20} MiB of code, the limit", Location(path))
    notebook = Notebook(path.absolute(), cells)
    own = notebook.files[notebook.path]
    language, version = _language(document)
    for number, source in cells.items() if language.startswith("python") else []:
        _read_cell(notebook, number, source.removesuffix("\n").split("\n"))
    futures = [text for line in own if (text := magics.typed(line.text)).startswith("from __future__")]
    opening = [PYTHON_2_MARK] * version.startswith("2") + futures
    own[:0] = [Line(own[0].cell, 1, text) for text in opening if own]
    notebook.files = dict(notebook.files)
    return notebook


def write_data_files(script: Path) -> None:
    """A notebook's modules stay in memory. Any other file that a cell writes must exist for a script to open it."""
    if not is_notebook(script):
        return
    notebook = read_notebook(script)
    for path in (path for path in notebook.written if path.suffix != ".py"):
        at, content = notebook.locate(Location(path, 1)), notebook.text(path).encode()
        try:
            if not os.path.lexists(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            elif path.read_bytes().strip() != content.strip():
                raise Refusal(f"this cell writes {path.name}, which exists with other content; remove it", at)
        except OSError as error:
            raise Refusal(f"cannot write {path.name}: {error.strerror}", at) from None


def _language(document: dict[str, Any]) -> tuple[str, str]:
    match document:
        case {"metadata": {"language_info": {"name": str(name)} as info}}:
            return name.lower(), str(info.get("version", ""))
    return "python", ""


def _read_cell(notebook: Notebook, cell: int, lines: list[str]) -> None:
    start = next((at for at, line in enumerate(lines) if line.strip()), 0)
    header, body = lines[start].strip(), lines[start + 1 :]
    if writes := _WRITES.fullmatch(header):
        path = _beside(notebook, writes[3])
        earlier = notebook.files[path] if writes[1] or writes[4] else []
        if path != notebook.path:
            notebook.files[path] = earlier + [Line(cell, at, text) for at, text in enumerate(body, start + 2)]
    elif _SHELL.match(header):
        _note_launches(notebook, cell, start + 2, body, detached="--bg" in header.split())
    elif _WRAPS_PYTHON.match(header):
        _add_python(notebook, cell, start + 1, [magics.hidden(header), *magics.as_python(body)])
    elif header and not header.startswith("%%"):
        # IPython takes the first line's indentation off the whole cell.
        margin = lines[start].removesuffix(lines[start].lstrip()) * (not header.startswith("#"))
        _add_python(notebook, cell, 1, magics.as_python([line.removeprefix(margin) for line in lines]))


def _add_python(notebook: Notebook, cell: int, first: int, lines: list[str]) -> None:
    own = notebook.files[notebook.path]
    own += [Line(cell, 1, f"{CELL_MARK}{cell}"), *(Line(cell, at, text) for at, text in enumerate(lines, first))]
    shell = [re.sub(r"^%run\s", "!python ", magics.typed(line)) for line in lines]
    for at, text in enumerate(shell):
        if not text and (named := _STARTS_FROM_PYTHON.search(lines[at])):
            _note_launches(notebook, cell, first + at, [f"python {named[2]}"], computed=True)
        if text.startswith("!"):
            end = next((row for row in range(at, len(shell)) if not shell[row].endswith("\\")), at)
            is_nested = lines[at][0].isspace()
            _note_launches(notebook, cell, first + at, [text.lstrip("!"), *shell[at + 1 : end + 1]], computed=is_nested)


def _note_launches(
    notebook: Notebook, cell: int, first: int, lines: list[str], detached: bool = False, computed: bool = False
) -> None:
    for start, end, command in commands_in(lines):
        command = replace(
            command, in_background=command.in_background or detached, is_literal=command.is_literal and not computed
        )
        at = Location(notebook.path, first + start, 1, cell)
        typed = notebook.cells[cell].split("\n")[first + start - 1 : first + end]
        notebook.launches.append(Launch(command, _beside(notebook, command.script), at, typed))


def _beside(notebook: Notebook, name: str) -> Path:
    path = notebook.path.parent / name
    # Colab's working folder stands for the notebook's.
    return notebook.path.parent / path.relative_to("/content") if name.startswith("/content/") else path
