import contextlib
import signal

import pytest

from tfmigrate_sync.cli import convert, run, verify
from tfmigrate_sync.cli.main import main


@pytest.fixture
def command(launcher, tmp_path, monkeypatch, capsys):
    """Runs `tfmigrate` in this process and in the test's folder, on the shared fork server."""
    monkeypatch.chdir(tmp_path)
    for module in (convert, run, verify):
        monkeypatch.setattr(module, "Launcher", lambda verbose: contextlib.nullcontext(launcher))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    return lambda *words: (main(list(map(str, words))), *capsys.readouterr())
