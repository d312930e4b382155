"""Answers the workers' messages, and applies their updates to the variables."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

import numpy as np
import tensorflow as tf
from tensorflow.python.client.session import BaseSession

from tfmigrate_compat.sync import aggregate
from tfmigrate_compat.sync.budget import Budget
from tfmigrate_compat.sync.direct import OwnSession, imported, run_directly
from tfmigrate_compat.sync.messages import Mailbox, Message
from tfmigrate_compat.sync.rounds import Action, Admit, Apply, GiveTurn, Offer, Release, Rounds
from tfmigrate_compat.sync.update import Recipe

Answer = tuple[Sequence[int], Message]  # with the workers whom it is for


class Updater:
    """Follows a recipe in a session whose graph has its names."""

    def __init__(self, session: BaseSession, recipe: Recipe) -> None:
        self._session, self._recipe = session, recipe
        tensor = session.graph.get_tensor_by_name
        self._inputs = [tensor(name) for names in (*recipe.gradients, recipe.settings) for name in names]
        self._mirrored = [tensor(name) for name in recipe.mirrored]
        self._updated = [tensor(name) for name in recipe.updated]
        self._targets = [session.graph.get_operation_by_name(name) for name in recipe.targets]
        self._gathers: dict[str, tuple[tf.Tensor, tf.Tensor]] = {}  # indices and rows, by table

    def apply(self, payloads: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
        """Returns what `read` now would."""
        columns = zip(*payloads, strict=False)  # workers may differ in their settings
        totals: list[np.ndarray] = []
        for names in self._recipe.gradients:
            if len(names) == 1:
                totals.append(aggregate.dense(next(columns), self._recipe.sums))
            else:
                totals.extend(aggregate.sparse(next(columns), next(columns), self._recipe.sums))
        totals.extend(payloads[0][len(totals) :])
        feeds = list(zip(self._inputs, totals, strict=True))
        for target in self._targets[:-1]:
            run_directly(self._session, feeds, [], [target])
        return run_directly(self._session, feeds, self._updated, self._targets[-1:])

    def read(self) -> list[np.ndarray]:
        return run_directly(self._session, [], self._mirrored, [])

    def look_up(self, table: str, indices: np.ndarray) -> np.ndarray:
        if table not in self._gathers:
            variable = self._session.graph.get_operation_by_name(table)
            with variable.graph.as_default(), variable.graph.device(variable.device):
                given, whole = tf.compat.v1.placeholder(tf.int64), variable.outputs[0]
                if whole.dtype == tf.resource:
                    rows = tf.raw_ops.ResourceGather(resource=whole, indices=given, dtype=variable.get_attr("dtype"))
                else:
                    rows = tf.gather(whole, given)
            self._session._extend_graph()
            self._gathers[table] = given, rows
        given, rows = self._gathers[table]
        return np.asarray(run_directly(self._session, [(given, indices)], [rows], [])[0])


class Hub:
    def __init__(self, workers: int, max_steps: int | None, session_for: Callable[[bytes], BaseSession]) -> None:
        self._workers = workers
        self._budget = Budget(max_steps)
        self._rounds = Rounds(workers, self._budget)
        self._session_for = session_for
        self._definitions: dict[tuple[int, str], tuple[Recipe, bytes]] = {}  # by worker and update
        self._updaters: dict[bytes, Updater] = {}
        self._wanted: defaultdict[int, tuple[str, ...]] = defaultdict(tuple)  # the updates that each mirrors
        self._failure: Message | None = None
        self._just_updated: dict[str, list[np.ndarray]] = {}

    def handle(self, worker: int, message: Message) -> Iterator[Answer]:
        facts, rounds = message.facts, self._rounds
        actions: list[Action] = []
        self._just_updated = {}
        match message.kind:
            case "define":
                [(update, [graph])] = message.arrays.items()
                self._definitions[worker, update] = (Recipe(**facts), graph.tobytes())
            case "read":
                yield [worker], self._values(worker, facts["wanted"])
            case "look up":
                yield [worker], self._rows(worker, facts["tables"], message.arrays[""])
            case "book":
                if facts["spent"]:
                    self._budget.spend()
                yield [worker], Message("status", {"granted": self._budget.book(worker)})
            case "set up":
                yield [worker], Message("status", {"granted": rounds.may_set_up(worker)})
            case "await model":
                yield [worker], Message("status", {"hopeless": rounds.await_model(worker)})
            case "join":
                actions = rounds.join(worker, facts["replicas"])
            case "offer":
                self._wanted[worker] = tuple(facts["wanted"])
                actions = rounds.offer(worker, Offer(facts["update"], facts["quorum"], message.arrays, facts["turn"]))
            case "write":
                actions = rounds.ask_to_write(worker)
            case "hurry":
                actions = rounds.hurry()
            case "end turn":
                actions = rounds.end_turn(worker, message.arrays, facts["turn"])
            case "blocked":
                self._budget.cancel(worker)
                actions, closing = rounds.report_blocked(worker), self._budget.closing
                yield [worker], Message("status", {"closing": closing, "stranded": closing and rounds.is_idle()})
            case "back":
                actions = rounds.come_back(worker)
            case "close":
                self._budget.cancel(worker)
                actions = rounds.close_session(worker)
            case "finish":
                self._budget.cancel(worker)
                actions = rounds.finish(worker)
        for action in actions:
            yield from self._carry_out(action)

    def _carry_out(self, action: Action) -> Iterator[Answer]:
        match action:
            case Admit(worker):
                self._updaters.clear()  # their models may be gone, and their sessions too, by Session.reset
                yield [worker], Message("admitted", {"stop": self._budget.spent, "workers": self._workers})
            case GiveTurn(worker):
                yield [worker], Message("turn")
            case Apply(update, gradients):
                try:
                    updater = self._updater(gradients[0][0], update)
                    self._just_updated = {update: updater.apply([payload for _, payload in gradients])}
                except tf.errors.OpError as error:
                    self._failure = _failure(error)
            case Release(workers):
                for wanted in {self._wanted[worker] for worker in workers}:
                    alike = [worker for worker in workers if self._wanted[worker] == wanted]
                    yield alike, self._failure or self._values(alike[0], wanted)
                self._failure = None

    def _values(self, worker: int, updates: Sequence[str]) -> Message:
        try:
            values = {key: self._just_updated.get(key) or self._updater(worker, key).read() for key in updates}
        except tf.errors.OpError as error:
            return _failure(error)
        return Message("values", {"stop": self._budget.spent}, values)

    def _rows(self, worker: int, tables: Sequence[tuple[str, str]], indices: Sequence[np.ndarray]) -> Message:
        try:
            wanted = zip(tables, indices, strict=True)
            rows = [self._updater(worker, update).look_up(table, its) for (update, table), its in wanted]
        except tf.errors.OpError as error:
            return _failure(error)
        return Message("rows", arrays={"": rows})

    def _updater(self, worker: int, update: str) -> Updater:
        recipe, graph = self._definitions[worker, update]
        if graph not in self._updaters:
            self._updaters[graph] = Updater(self._session_for(graph), recipe)
        return self._updaters[graph]


def _failure(error: Exception) -> Message:
    if isinstance(error, tf.errors.OpError):
        return Message("failure", {"code": error.error_code, "text": error.message})
    return Message("failure", {"code": tf.errors.INTERNAL, "text": f"cannot apply the update: {error!r}"})


def serve(mailbox: Mailbox, target: bytes, device: str, workers: int, tasks: int, max_steps: int | None) -> NoReturn:
    """The life of the hub's thread, beside the server at `target`."""

    def session_for(serialized: bytes) -> BaseSession:
        graph_def = tf.compat.v1.GraphDef.FromString(serialized)
        devices = {device, *(node.device for node in graph_def.node if node.device)}
        return OwnSession(target, imported(graph_def), devices)

    hub = Hub(workers, max_steps, session_for)
    while True:
        try:
            for answer in hub.handle(*mailbox.receive()):
                mailbox.send(*answer)
        except Exception as error:  # whoever waits must hear of it, or would wait for ever
            mailbox.send(range(tasks), _failure(error))


class PrivateHub:
    """The hub, and the link to it, of a session outside the cluster, whose variables no other process can reach."""

    def __init__(self, session: BaseSession, max_steps: int | None) -> None:
        self._hub = Hub(1, max_steps, lambda _: session)

    def post(self, message: Message) -> None:
        list(self._hub.handle(0, message))

    def call(self, message: Message) -> Message:
        [(_, answer)] = self._hub.handle(0, message)
        return answer
