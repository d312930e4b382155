"""A notebook starts all the tasks of its cluster, at once."""

import json

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.findings import missing_tasks
from tfmigrate_sync.convert.notebook import Restart
from tfmigrate_sync.repair.editor import Editor, modules_of, source_of
from tfmigrate_sync.repair.helpers import start_tasks
from tfmigrate_sync.repair.rules import Stage
from tfmigrate_sync.source.launches import Launches, own_arguments

FINDING = missing_tasks.CODE
STAGE = Stage.CLUSTER


def apply(editor: Editor, findings: list[Finding]) -> None:
    program = editor.subject.program
    for finding in findings if program.notebook else []:
        launches, cluster = finding.evidence.launches, finding.evidence.cluster
        command = launches[-1].command
        # Tasks that are told their role by flags, or that have files of their own, are not started alike.
        if any((each.script, each.command.arguments) != (program.script, own_arguments(program)) for each in launches):
            continue
        variables = {name: value for name, value in command.environment.items() if name != "TF_CONFIG"}
        assert program.notebook
        is_set_in_cells = variables == command.environment and Launches(program.notebook).config(launches[-1])
        hosts = 'json.loads(os.environ["TF_CONFIG"])["cluster"]' if is_set_in_cells else _spelled(cluster)
        arguments = [hosts, *map(_spelled, (command.script, *command.arguments))]
        arguments += [f"**{_spelled(variables)}"] * bool(variables)
        imports = [f"import {name}" for name in modules_of(start_tasks)]
        definition = source_of(start_tasks).split("\n")
        call = f"{start_tasks.__name__}({', '.join(arguments)})"
        editor.restarts.append(Restart(launches, [*imports, "", "", *definition, "", "", call]))
        editor.note(finding, "the notebook starts every task of the cluster at once, and shows what each prints")


def _spelled(value: object) -> str:
    """Text, and lists and dicts of text, are the same in JSON and in Python."""
    return json.dumps(value, ensure_ascii=False)
