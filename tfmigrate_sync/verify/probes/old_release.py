"""Runs a task of the original in the interpreter of --legacy-python, and answers what `old_release/` asks."""

import os
import pickle
import subprocess
import sys
import urllib.request
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from tensorflow.python.eager import context
from tensorflow.python.framework import constant_op, dtypes
from tensorflow.python.ops import gen_random_ops

from tfmigrate_compat.data import mnist
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.outcome import Failure
from tfmigrate_sync.source import plain_server
from tfmigrate_sync.verify.messages import AskingToWrite, Entering, Failed, Note, State, Training, Variable, Written
from tfmigrate_sync.verify.probes import graphs
from tfmigrate_sync.verify.probes.noise import Noise
from tfmigrate_sync.verify.probes.observer import input_values, is_numeric, result_values
from tfmigrate_sync.verify.probes.original import OriginalObserver
from tfmigrate_sync.verify.probes.seeds import Seeds

START = "import sys; sys.path[0] = sys.argv.pop(); from old_release import main; del sys.path[0]; main.main()"


class OldReleaseObserver(OriginalObserver):
    """A worker number below zero marks a task that does not train."""

    def install(self) -> NoReturn:
        super().install()
        self._version = ""
        self._names: list[str] = []  # of the variables
        self._seeds = Seeds(self)
        self._seeds.install()
        Noise(lambda: self.worker.number, self._noise_key).install()
        if self.worker.number >= 0:
            self.tell(Entering(1))  # so the initial state is read only when all have set themselves up
        self._run()

    def _run(self) -> NoReturn:
        """In place of the script. The old process lives on, since other tasks may need its server."""
        assert self.terms.old_release
        python = self.terms.old_release.python
        (reading, far_writing), (far_reading, writing) = os.pipe(), os.pipe()
        command = [str(python), "-Bu", "-c", START, str(far_reading), str(far_writing), str(Path(__file__).parents[1])]
        self._process = subprocess.Popen(command, pass_fds=(far_reading, far_writing))
        os.close(far_reading)
        os.close(far_writing)
        # Not files: a task that is ended flushes those, and would wait for the thread that reads this one.
        self._in, self._out = Connection(reading, writable=False), Connection(writing, readable=False)
        os.dup(writing)  # the old process ends when this pipe closes, which must not be before the task is gone
        try:
            while True:
                kind, *content = self._receive()
                self._send("answer", getattr(self, f"_on_{kind}")(*content))
        except EOFError:
            status = self._process.wait()
        if not self._version:
            raise Refusal("--legacy-python cannot import TensorFlow; --verbose shows why", Location(python))
        raise SystemExit(status)

    def read_state(self) -> State:
        found = [each for each in self._call("read") if is_numeric(np.asarray(each[1]))]
        self._names = [name for name, *_ in found]
        variables = [
            self.describe(Variable(name, trainable, random, slot), device, self._names)
            for name, _, trainable, random, slot, device in found
        ]
        return State(dict(enumerate(variables)), {number: np.asarray(each[1]) for number, each in enumerate(found)})

    def write_state(self, values: dict[int, np.ndarray]) -> None:
        self._call("write", {self._names[number]: _packed(value) for number, value in values.items()})

    def _call(self, service: str, *arguments: object) -> Any:
        self._send(service, arguments)
        return self._receive()[1]

    def _send(self, kind: str, content: object) -> None:
        self._out.send_bytes(pickle.dumps((kind, content), protocol=2))

    def _receive(self) -> Any:
        return pickle.loads(self._in.recv_bytes(), encoding="latin1")  # as NumPy asks, for the arrays of Python 2

    def _on_task(self, version: str) -> dict[str, object]:
        assert self.terms.old_release
        self._version, task = version, self.task
        if not version.startswith(("0.", "1.")):
            message = f"--legacy-python needs TensorFlow 0.x or 1.x, and this has {version}"
            raise Refusal(message, Location(self.terms.old_release.python))
        self.tell(Note(f"The original ran on TensorFlow {version}."))
        return {
            "job": task.job,
            "index": task.index,
            "cluster": self.terms.old_release.cluster,
            "arguments": sys.argv,
            "workers": self.terms.workers,
            "trains": self.worker.number >= 0,
            "only_serves": sys.argv[0] == plain_server.__file__,
            "mnist": bool(task.mnist),
        }

    def _on_exists(self, path: str) -> bool:
        return os.path.exists(path)

    def _on_idx_file(self, url: str, target: str | None) -> str | None:
        """Nothing is downloaded: in this process, `urlretrieve` serves these files from --mnist."""
        name = url.rpartition("/")[2]
        is_idx = name in [f"{file}.gz" for file in mnist.FILES]
        return urllib.request.urlretrieve(mnist.MNIST.url + name, target)[0] if is_idx else None

    def _on_mnist(self) -> object:
        return [[_packed(array) for array in split] for split in mnist.load_data()]

    def _on_seed(self, chosen: object) -> object:
        return self._seeds.in_place_of(chosen)

    def _on_generator(self) -> tuple[object, int]:
        state: Any = np.random.RandomState().get_state()
        return _packed(state[1]), state[2]

    def _on_draw(self, kind: str, shape: tuple[int, ...], dtype: str) -> object:
        with context.eager_mode():
            sizes = constant_op.constant(shape, dtypes.int32)
            return _packed(getattr(gen_random_ops, kind)(sizes, dtypes.as_dtype(dtype)).numpy())

    def _on_enter(self, quorum: int | None, doubts: list[str], kinds: list[str], writes: bool) -> None:
        if quorum and quorum > self.terms.workers:
            raise Refusal(f"--legacy-python cannot fix which of {self.terms.workers} workers give {quorum} gradients")
        self.training = self.training or Training(
            quorum, tuple(doubts), has_noise="PyFunc" in kinds, has_kinks=not graphs.KINKS.isdisjoint(kinds)
        )
        self.enter_step()
        if quorum:
            self.begin_joint_step()
        if writes:
            self.tell(AskingToWrite(self.worker.updates + 1))

    def _on_written(self) -> None:
        self.tell(Written(self.worker.updates + 1))

    def _on_edited(self, is_copy: bool) -> None:
        self.tell_edit(self.read_state, is_copy)

    def _on_withdraw(self) -> None:
        self.withdraw()

    def _on_ran(self, training: bool, inputs: list[Any], outputs: list[Any], filename: str, line: int) -> None:
        fed = (value for name, array in inputs for value in input_values(name, array))
        results = (
            value
            for name, result, binding in ([] if training and self.is_late else outputs)
            for value in result_values(name.removesuffix(":0"), _as_fetched(result), binding)
        )
        self.record(training, fed, results, Location(Path(filename), line))
        if training:
            self.finish_step()

    def _on_failed(self, summary: str, details: str) -> NoReturn:
        self.tell(Failed(Failure(self.task.name, summary, details)))
        raise SystemExit

    def _on_refused(self, reason: str) -> NoReturn:
        raise Refusal(reason)

    def _on_ended(self) -> NoReturn:
        if self.worker.number >= 0:
            self.end()
        raise SystemExit

    def _noise_key(self, earlier: Callable[[], int], is_stateful: bool) -> tuple[Any, Any]:
        return self.worker.number, constant_op.constant(self.worker.updates, dtypes.int64)


def _packed(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    array = np.asarray(array)
    return array.dtype.name, array.shape, array.tobytes()


def _as_fetched(result: object) -> object:
    return bytes(result) if isinstance(result, bytearray) else result
