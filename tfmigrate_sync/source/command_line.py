"""A script's inputs, and the words and variables that give them values."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tfmigrate_sync.errors import Location, Refusal

Channel = Literal["flag", "positional", "argv", "environment"]  # "positional" is argparse's, "argv" is sys.argv[n]
# A switch takes no value, and a boolean takes one only after `=`. "many" takes several words, "repeated" one each time.
Arity = Literal["one", "switch", "boolean", "many", "repeated"]


@dataclass(frozen=True)
class Source:
    """One input of a script."""

    channel: Channel
    name: str  # the attribute of the parsed flags, the index into sys.argv, or the variable's name
    spellings: tuple[str, ...] = ()  # of a flag, the longest kind first
    arity: Arity = field(default="one", compare=False)
    numeric: bool = field(default=False, compare=False)
    defined_at: Location = field(default=Location(Path()), compare=False)
    command: str = ""  # the sub-command of argparse that it belongs to

    def __str__(self) -> str:
        shown = {"argv": f"sys.argv[{self.name}]", "positional": f"the argument `{self.name}`"}
        return self.spellings[0] if self.spellings else shown.get(self.channel, f"${self.name}")

    def words(self, text: str) -> list[str]:
        """What gives this input the value `text` on a command line."""
        parts = text.split() if self.arity in ("many", "repeated") else [text]
        if not self.spellings:
            return parts
        flag = self.spellings[0]
        if self.arity == "switch":
            return [flag]
        if self.arity == "many" or not flag.startswith("--"):
            return [flag, *parts] if self.arity != "repeated" else [word for part in parts for word in (flag, part)]
        return [f"{flag}={part}" for part in parts]


Settings = dict[Source, str]
TF_CONFIG = Source("environment", "TF_CONFIG")


class CommandLine:
    """The user's own arguments, read as the script will read them."""

    def __init__(self, words: Sequence[str], sources: Iterable[Source]) -> None:
        sources = list(sources)
        self._flags = {spelling: source for source in sources for spelling in source.spellings}
        self._slots = _slots(sources)
        self._has_commands = any(source.command for source in sources)
        self.flags: Settings = {}
        self._groups: list[tuple[Source | None, list[str]]] = []  # each flag with its words, and each other word
        rest = list(words)
        while rest:
            self._groups.append(self._take(rest))
        self._loose = [
            at for at, (flag, group) in enumerate(self._groups) if not flag and self._is_positional(group[0])
        ]

    def _is_positional(self, word: str) -> bool:
        return not self._flags or not _is_flag(word)

    def _take(self, rest: list[str]) -> tuple[Source | None, list[str]]:
        group = [rest.pop(0)]
        spelling, has_value, text = group[0].partition("=")
        source = self._flag(spelling) if _is_flag(spelling) else None
        if source is None:
            negated = self._flags.get("--" + spelling.lstrip("-").removeprefix("no")) if _is_flag(spelling) else None
            if negated and negated.arity == "boolean":
                self.flags[negated] = "false"
                return negated, group
            return None, group
        if re.match(r"=[\w.-]", text):
            raise Refusal(f"the argument `{group[0]}` has one `=` too many; write `{spelling}={text[1:]}`")
        if not has_value and source.arity not in ("switch", "boolean"):
            while rest and (len(group) == 1 or (source.arity == "many" and not _is_flag(rest[0]))):
                group.append(rest.pop(0))
            text = " ".join(group[1:])
        elif not has_value:
            text = "true"
        earlier = self.flags.get(source) if source.arity == "repeated" else None
        self.flags[source] = f"{earlier} {text}" if earlier else text
        return source, group

    def _flag(self, spelling: str) -> Source | None:
        """absl also takes a single dash, and argparse any unambiguous beginning."""
        longer = [source for known, source in self._flags.items() if known.startswith(spelling)]
        exact = self._flags.get(spelling) or self._flags.get(f"-{spelling}")
        return exact or (longer[0] if len(longer) == 1 and spelling.startswith("--") else None)

    def settings(self, claimed: Collection[Source]) -> Settings:
        """What the user has set, if the positions in `claimed` are filled by the launcher and skipped."""
        free = [slot for slot in self._slots if slot not in claimed]
        return self.flags | dict(zip(free, (self._groups[at][1][0] for at in self._loose), strict=False))

    def spells_out(self, slots: Collection[Source], values: Collection[str]) -> bool:
        """Whether the user has filled every position, these ones with a number or one of `values`."""
        given = self.settings(())
        words = [given.get(slot, "") for slot in slots if slot in self._slots]
        return bool(words) and len(self._loose) >= len(self._slots) and all(w.isdigit() or w in values for w in words)

    def without(self, dropped: Collection[Source | None]) -> tuple[str, ...]:
        """The user's words, less these flags. None stands for the words that are no flag of this script."""
        return tuple(word for flag, group in self._groups if flag not in dropped for word in group)

    def without_roles(self, roles: Collection[Source]) -> tuple[str, ...]:
        """The words that started one task, less those that say which task it is."""
        filled = {at for slot, at in zip(self._slots, self._loose, strict=False) if slot in roles}
        kept = (group for at, (flag, group) in enumerate(self._groups) if flag not in roles and at not in filled)
        return tuple(word for group in kept for word in group)

    def near_misses(self) -> dict[str, str]:
        """The words that look like flags and are none of the script's, each with the flag that it is nearest to."""
        words = [group[0].partition("=")[0] for flag, group in self._groups if not flag]
        # A word processor turns `--` into a dash.
        meant = {word: re.sub("^[\u2013\u2014]-?", "--", word) for word in words}
        near = {word: difflib.get_close_matches(flag, self._flags, 1, 0.8) for word, flag in meant.items()}
        return {word: found[0] for word, found in near.items() if found and _is_flag(meant[word])}

    def only_flags(self) -> "CommandLine":
        return CommandLine(self.without([None]), [*self._flags.values(), *self._slots])

    def render(self, ours: Mapping[Source, str]) -> tuple[tuple[str, ...], dict[str, str]]:
        """The arguments and environment variables of a task: the user's, with ours put in their places."""
        commands = {"", *(text for source, text in (self.settings(ours) | dict(ours)).items() if source in self._slots)}
        ours = {source: text for source, text in ours.items() if source.command in commands}
        slots = [slot for slot in self._slots if slot.command in commands]
        while slots and slots[-1] not in ours and not (self._has_commands and self._loose):
            slots.pop()
        loose, leading = list(self._loose), []
        for slot in slots:
            if slot not in ours and not loose:
                raise Refusal(f"the script needs a value for {slot}; give it after `--`", slot.defined_at)
            leading += slot.words(ours[slot]) if slot in ours else self._groups[loose.pop(0)][1]

        moved = set(self._loose) - set(loose)
        groups = [
            (flag, group) for at, (flag, group) in enumerate(self._groups) if flag not in ours and at not in moved
        ]
        end = next((at for at, (_, group) in enumerate(groups) if group == ["--"]), len(groups))
        groups[end:end] = [(source, source.words(text)) for source, text in ours.items() if source.spellings]
        # The options of a parser that has sub-commands must come before the command.
        early = [each for each in groups if self._has_commands and each[0] and not each[0].command]
        groups = [*early, (None, leading), *(each for each in groups if each not in early)]
        from_the_end = sorted((int(s.name), text) for s, text in ours.items() if s.channel == "argv" and s not in slots)
        words = (*(word for _, group in groups for word in group), *(text for _, text in from_the_end))
        return words, {source.name: text for source, text in ours.items() if source.channel == "environment"}


def _is_flag(word: str) -> bool:
    return word.startswith("-") and len(word) > 1 and word[1] not in "0123456789."


def _slots(sources: list[Source]) -> list[Source]:
    """The positions for words that are no flags, in order."""
    read = {int(source.name): source for source in sources if source.channel == "argv" and len(source.name) < 4}
    last = max(read, default=0)
    skipped = (Source("argv", str(position), defined_at=read[last].defined_at) for position in range(1, last + 1))
    return [source for source in sources if source.channel == "positional"] or [
        read.get(int(slot.name), slot) for slot in skipped
    ]
