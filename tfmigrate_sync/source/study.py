"""One script with the user's arguments, and experiments on it."""

import ast
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Literal

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.source.command_line import CommandLine, Source
from tfmigrate_sync.source.flow.interpreter import Interpreter, Trees
from tfmigrate_sync.source.flow.journal import Journal
from tfmigrate_sync.source.flow.trace import Kind, Sighting, Trace
from tfmigrate_sync.source.flow.values import sources_in
from tfmigrate_sync.source.program import Program
from tfmigrate_sync.source.vocabulary import STRATEGIES

Style = Literal["legacy", "mirrored", "parameter_server"]
CHIEF_JOBS = ("chief", "master")
USUAL_JOBS = ("ps", "worker", *CHIEF_JOBS)
MAX_TOTAL_STEPS = 3_000_000


class Study:
    def __init__(self, program: Program, arguments: tuple[str, ...] = (), trees: Trees | None = None) -> None:
        """`trees` are the modules' syntax trees, if the caller has them already."""
        self.program = program
        self._interpreter = Interpreter(program, trees)
        self._traces: dict[object, Trace] = {}
        # With every input open, all that any arguments could reach is seen, with the inputs that it depends on.
        self.survey = self._interpreter.trace({}, None)
        self.command_line = CommandLine(arguments, self.survey.inputs)
        self.places = self.survey.of("server", "config")
        self.cluster_sources = self.behind(self.survey.of("server", "config", "setter"), "cluster")
        if not self.places:
            self.cluster_sources = self.behind(self.survey.of("setter", "spec"), "cluster")
        self.guards = self.in_order({source for place in self.places for source in place.guards})
        self.job_sources = self.behind(self.places, "job")
        self.job_sources += [
            s for s in self.guards if self.mentions(s, *self._job_names()) and s not in self.job_sources
        ]
        self.index_sources = self.behind(self.places, "index")
        # The inputs that the launcher fills, as far as is known. The user's positional arguments skip them.
        self.claimed = {*self.job_sources, *self.index_sources} - set(self.cluster_sources)

    def trace(self, ours: Mapping[Source, str], unknown: Collection[Source] = (), whole: bool = False) -> Trace:
        """Follows the script with the user's arguments and ours, up to its first server unless `whole`."""
        settings = self.command_line.settings(self.claimed) | dict(ours)
        key = frozenset(settings.items()), frozenset(unknown), whole
        if key not in self._traces:
            if self._interpreter.steps > MAX_TOTAL_STEPS:
                message = "the script does too much before its cluster is set up for tfmigrate to work out its roles"
                raise Refusal(message, Location(self.program.script))
            stop_at: tuple[Kind, ...] = () if whole else ("server", "strategy")
            self._traces[key] = self._interpreter.trace(settings, unknown, stop_at)
        return self._traces[key]

    def follow(self, ours: Mapping[Source, str], journal: Journal, unknown: Collection[Source] | None = ()) -> Trace:
        """Follows the whole script, and enters its calls in the journal."""
        return self._interpreter.trace(self.command_line.settings(self.claimed) | dict(ours), unknown, (), journal)

    def behind(self, sightings: list[Sighting], *names: str) -> list[Source]:
        """The inputs that reach these arguments of these calls."""
        return self.in_order(sources_in(*(sighting[name] for sighting in sightings for name in names)))

    def in_order(self, sources: Collection[Source]) -> list[Source]:
        return [source for source in self.survey.inputs if source in sources]

    def mentions(self, source: Source, *constants: str | int) -> bool:
        return any(constant in self.survey.mentions[source] for constant in constants)

    def _job_names(self) -> list[str]:
        return [*USUAL_JOBS, *(place["job"].data for place in self.places if isinstance(place["job"].data, str))]

    def may_start(self, job: str, index: int) -> bool:
        """False if the constants in the script's `Server` calls rule this task out."""
        return any(
            all(
                not place[name].known or place[name].data == wanted for name, wanted in (("job", job), ("index", index))
            )
            for place in self.survey.of("server")
        )

    def first_use(self, *names: str) -> tuple[str, Location] | None:
        """Where one of these names first stands in the code, whether or not it is reached."""
        for module in self.program.modules:
            if any(name in module.text for name in names):
                uses = [
                    (name, Location(module.path, node.lineno))
                    for node in ast.walk(self._interpreter.trees[module.name])
                    if isinstance(node, ast.Attribute | ast.Name)
                    and (name := node.attr if isinstance(node, ast.Attribute) else node.id) in names
                ]
                if uses:
                    return min(uses, key=lambda use: use[1])
        return None

    @cached_property
    def style(self) -> Style:
        named = self.first_use(*STRATEGIES)
        if not named:
            return "legacy"
        # A flag may choose between strategies, or between one of them and the old way.
        open_inputs = {*self.claimed, *self.cluster_sources, *(s for s in self.survey.inputs if s.name == "TF_CONFIG")}
        for trace in self.trace({}, open_inputs, whole=True), self.survey:
            if strategies := trace.of("strategy"):
                return strategies[0]["kind"].data
            if trace.of("server") and trace.of("session"):
                return "legacy"
        return STRATEGIES[named[0]]

    @property
    def sets_up_cluster(self) -> bool:
        if self.style != "legacy" or self.survey.of("server"):
            return True
        return bool(self.survey.of("spec", "setter")) and self.connects(self.survey)

    @staticmethod
    def connects(trace: Trace) -> bool:
        """Whether a session's target may be a server elsewhere."""
        masters = [session["master"] for session in trace.of("session")]
        return any(master.sources or str(master.data).startswith("grpc://") for master in masters)
