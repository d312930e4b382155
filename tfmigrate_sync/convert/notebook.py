"""Puts converted files back into the cells of the notebook that they came from."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tfmigrate_sync.source import magics
from tfmigrate_sync.source.notebook import CELL_MARK, PYTHON_2_MARK, Launch, Notebook, read_document

if TYPE_CHECKING:
    from tfmigrate_sync.convert.rewrite import Converted
    from tfmigrate_sync.repair.repair import Repaired

Output = TypeVar("Output", "Converted", "Repaired")

_IDLE_SHELL = re.compile(r"(%%|#|export |wait\b|sleep ).*|")
_PYTHON_3 = {"display_name": "Python 3", "language": "python", "name": "python3"}


@dataclass(frozen=True)
class Restart:
    """Lines of Python or IPython that start a job in the place of these launches."""

    launches: Sequence[Launch]
    lines: Sequence[str]


def with_notebook(output: Output, notebook: Notebook, restarts: Sequence[Restart]) -> Output:
    """Adds the notebook, with the new code in its cells. The modules that its cells write are there as files too."""
    texts = {output.root / name: text for name, text in output.files.items()}
    texts[notebook.path] = _as_json(notebook, _with_restarts(_sources(notebook, texts), restarts))
    return _rerooted(output, texts, output.root / output.script)


def as_script_writer(output: Output, notebook: Notebook, start: Callable[[str], str]) -> Output:
    """The same for code that cannot run in a kernel: its cells write a script, which a last cell starts."""
    texts = {output.root / name: text for name, text in output.files.items()}
    script = notebook.path.with_name(re.sub(r"\W", "_", notebook.path.stem) + "_job.py")
    sources = _sources(notebook, texts)
    mode, texts[script] = "", ""
    for cell, text in _by_cell(notebook, texts[notebook.path]).items():
        typed = [magics.typed(line) for line in text if magics.typed(line).startswith(("!", "%pip", "%conda"))]
        kept: list[str] = [line for line in text if not magics.typed(line) or not line.startswith("pass")]
        sources[cell] = ["\n".join(typed)] * bool(typed)
        if any(kept):
            part = "\n".join([*kept, ""])
            texts[script] += part
            sources[cell].append(f"%%writefile {mode}{script.name}\n{part}")
            mode = "-a "
    sources[max(sources)].append(start(script.name))
    texts[notebook.path] = _as_json(notebook, sources)
    return _rerooted(output, texts, script)


def _rerooted(output: Output, texts: Mapping[Path, str], script: Path) -> Output:
    """A notebook may lie above the modules."""
    root = Path(os.path.commonpath([path.parent for path in texts]))
    files = {path.relative_to(root): text for path, text in texts.items()}
    return replace(output, files=files, root=root, script=script.relative_to(root))


def _sources(notebook: Notebook, texts: Mapping[Path, str]) -> dict[int, list[str]]:
    """What takes the place of each code cell: one cell, none or several."""
    sources = {cell: [source] for cell, source in notebook.cells.items()}
    for path, lines in notebook.files.items():
        if path not in texts or texts[path] == notebook.text(path) or not lines:
            continue
        sources |= {line.cell: [] for line in lines}
        if path == notebook.path:
            for cell, text in _by_cell(notebook, texts[path]).items():
                sources[cell] = ["\n".join(map(magics.restored, text))] * any(text)
        else:  # a file that several cells wrote is now written by the first
            sources[lines[0].cell] = [f"{notebook.cells[lines[0].cell].lstrip().splitlines()[0]}\n{texts[path]}"]
    return sources


def _by_cell(notebook: Notebook, text: str) -> dict[int, list[str]]:
    """The order of the code decides. A cell whose mark has gone, or moved into a block, joins the one before it."""
    cells = {line.cell for line in notebook.files[notebook.path]}
    found: dict[int, list[str]] = defaultdict(list)
    cell = min(cells)
    for line in text.split("\n"):
        if mark := re.fullmatch(rf"(\s*){CELL_MARK}(\d+)", line):
            cell = max(cell, int(mark[2])) if not mark[1] and int(mark[2]) in cells else cell
        elif line != PYTHON_2_MARK and not line.startswith("from __future__"):
            found[cell].append(line)
    return {cell: "\n".join(lines).strip("\n").split("\n") for cell, lines in found.items()}


def _with_restarts(sources: dict[int, list[str]], restarts: Sequence[Restart]) -> dict[int, list[str]]:
    for restart in restarts:
        for launch in restart.launches:
            replacement = list(restart.lines) if launch is restart.launches[-1] else []
            typed = [line.strip() for line in launch.lines]
            # Edits may have joined its cell to an earlier one.
            for cell in sorted((cell for cell in sources if cell <= launch.at.cell), reverse=True):
                lines = "".join(sources[cell][:1]).split("\n")
                starts = [at for at in range(len(lines)) if [x.strip() for x in lines[at : at + len(typed)]] == typed]
                if starts:
                    sources[cell][:1] = _replaced(lines, slice(starts[0], starts[0] + len(typed)), replacement)
                    break
    return sources


def _replaced(lines: list[str], launch: slice, replacement: list[str]) -> list[str]:
    indent = magics.indentation(lines[launch.start])
    if not "".join(lines).lstrip().startswith("%%"):
        lines[launch] = [indent + line for line in replacement or ["pass"] * bool(indent)]
        return ["\n".join(lines)] * any(lines)
    del lines[launch]
    is_idle = all(_IDLE_SHELL.fullmatch(line.strip()) for line in lines)
    return ["\n".join(each) for each in ([] if is_idle else lines, replacement) if each]


def _as_json(notebook: Notebook, sources: Mapping[int, list[str]]) -> str:
    document = read_document(notebook.path)
    cells: list[dict[str, Any]] = []
    for number, cell in enumerate(document["cells"], 1):
        for copy, source in enumerate(sources.get(number, [cell["source"]])):
            cells.append(cell | {"source": source.splitlines(keepends=True)})
            if number in sources:
                cells[-1] |= {"execution_count": None, "outputs": []}
            if copy and "id" in cell:
                cells[-1]["id"] = f"{str(cell['id'])[:60]}-{copy}"
    if notebook.text(notebook.path).startswith(PYTHON_2_MARK):
        document["metadata"] |= {"kernelspec": _PYTHON_3, "language_info": {"name": "python"}}
    return json.dumps(document | {"cells": cells}, indent=1, ensure_ascii=False) + "\n"
