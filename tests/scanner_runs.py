"""What the tests of scanner runs use to start one and to see what it wrote."""

import time

from typer.testing import CliRunner

from layermatch.cli import app
from layermatch.io import journal
from layermatch.worlds.atari.scanner import saving

FIRST = "sub-01_task-pong_run-01"


def invoke(*arguments):
    return CliRunner().invoke(app, ["play", *map(str, arguments)])


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def entries(path, kind):
    found = journal.read_journal(path, saving.SCREEN_SHAPE).entries if path.exists() else []
    return [entry for entry in found if entry["kind"] == kind]


def until(condition, process=None):
    """The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + 300
    while not condition():
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.05)
