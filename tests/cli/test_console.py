import sys

from tfmigrate_sync.cli.console import Console


def play(console):
    console.unfinished("worker 0", "size? ")
    console.line("worker 0", "size? \x1b[1mok\x1b[0m")
    console.unfinished("worker 0", "1/3")
    console.unfinished("worker 0", "2/3")
    console.line("ps 0", "hello")
    console.unfinished("worker 0", "2.5/3")
    console.line("worker 0", "3/3")


def test_a_log_gets_plain_lines_and_few_states_of_a_bar(capsys):
    play(Console())
    assert capsys.readouterr().out == "worker 0 | size? ok\nworker 0 | 1/3\nps 0 | hello\nworker 0 | 3/3\n"


def test_a_terminal_gets_colour_and_a_bar_that_redraws(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    play(Console())
    worker, ps = "\x1b[36mworker 0 |\x1b[0m ", "\x1b[33mps 0 |\x1b[0m "
    assert f"{worker}1/3\r\x1b[K{worker}2/3\n{ps}hello\n{worker}3/3\n" in capsys.readouterr().out
