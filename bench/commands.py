"""Times whole commands, from start to exit."""

import shutil
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.processes import TFMIGRATE, complete

_LAYER = """
def layer_{0}(inputs):
    with tf.variable_scope("layer_{0}"):
        kernel = tf.get_variable("kernel", [8, 8])
        bias = tf.get_variable("bias", [8], initializer=tf.zeros_initializer())
    activations = tf.tanh(tf.matmul(inputs, kernel) + bias)
    return inputs + 0.1 * activations

"""
_USUAL_LAYERS = 12  # with the rest of the script, about 150 lines
_DATA_FILES, _DATA_FILE_SIZE = 5000, 10**6


@dataclass
class Timed:
    """A command that runs in a fresh copy of its folder, or in `folder` itself if that is too large to copy."""

    words: Sequence[str | Path]
    folder: Path
    copies: bool = True

    def seconds(self, scratch: Path) -> float:
        folder = scratch / "timed" if self.copies else self.folder
        if self.copies:
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(self.folder, folder, copy_function=shutil.copyfile)
            folder.chmod(0o700)
        began = time.monotonic()
        complete(self.words, folder)
        return time.monotonic() - began


def importing(folder: Path) -> Timed:
    return Timed([sys.executable, "-c", "import tensorflow"], folder, copies=False)


def tfmigrate(command: str, script: Path, *options: str) -> Timed:
    return Timed([TFMIGRATE, command, *options, script.name], script.parent)


def converting_grown(template: Path, times: int, folder: Path, with_data: bool = False) -> Timed:
    """Converts `template`, grown to `times` the usual number of lines by more layers, each a function of its own."""
    head, _, tail = template.read_text().partition("LAYERS = []\n")
    fixed = (head + tail).count("\n")
    each = _LAYER.count("\n")
    count = (times * (fixed + _USUAL_LAYERS * each) - fixed) // each
    layers = "".join(map(_LAYER.format, range(count))) + f"LAYERS = [{', '.join(f'layer_{n}' for n in range(count))}]\n"
    (folder / "data").mkdir(parents=True)
    (folder / "train.py").write_text(head + layers + tail)
    for number in range(_DATA_FILES * with_data):
        with (folder / "data" / f"{number}.bin").open("wb") as file:
            file.truncate(_DATA_FILE_SIZE)  # takes no room on the disk, and as long to read or copy as any other
    return Timed([TFMIGRATE, "convert", "train.py"], folder, copies=False)
