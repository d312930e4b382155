"""Nobody is at the keyboard during a scratch run, and scripts ask for Enter to go on."""

import builtins
import itertools

MAX_ANSWERS = 10_000  # a loop that insists on a real answer must end


def press_enter() -> None:
    asked = itertools.count(1)

    def answer(prompt: object = "") -> str:
        if next(asked) > MAX_ANSWERS:
            raise EOFError(f"the script keeps asking {str(prompt)!r}, and a trial run can only press Enter")
        return ""

    builtins.input = answer
