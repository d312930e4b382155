"""An argument, in a notebook's line that starts a script, which the script will not read as it was meant."""

from collections.abc import Iterator

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.source.command_line import CommandLine
from tfmigrate_sync.source.launches import launches_of

CODE = "TM004"


def find(subject: Subject) -> Iterator[Finding]:
    for launch in launches_of(subject.program):
        try:
            line = CommandLine(launch.command.arguments, subject.study.survey.inputs)
        except Refusal as refusal:
            cause, _, advice = refusal.message.partition("; ")
            yield Finding(launch.at, CODE, f"{cause}, so the flag gets a value that starts with `=`", advice)
            continue
        for word, flag in line.near_misses().items():
            effect = f"the script defines no `{word}`, so it is ignored or refused"
            yield Finding(launch.at, CODE, effect, f"did you mean `{flag}`?")
