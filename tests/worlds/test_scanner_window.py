import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np
import pytest
from scanner_runs import FIRST, entries, invoke, names, until

from benchmarks.scanner import x_server
from layermatch.io import read_recording
from layermatch.io.events import read_events
from layermatch.worlds.atari import scanner
from layermatch.worlds.atari.scanner import saving

NOOP, RIGHT, LEFT = 0, 3, 4


def require(present, advice):
    if not present:
        required = os.environ.get("LAYERMATCH_TEST_SYSTEM") == "required"
        (pytest.fail if required else pytest.skip)(advice)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--trigger 4", "'4' is both fire and pulse"),
        ("--buttons 1,2,3,escape", "both fire and abort"),
        ("--trigger five", "Unknown key 'five'"),
        ("--monitor 9", "the monitors are 0 to 0"),
    ],
)
def test_keys_and_monitors_are_checked(tmp_path, monkeypatch, arguments, message):
    require(find_spec("pygame"), "Run: pip install '.[play]'")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    result = invoke("-p", "01", "-o", tmp_path, *arguments.split())
    assert (result.exit_code, names(tmp_path)) == (1, [])
    assert message in result.output


def test_the_window_draws_the_frame_and_closing_it_aborts(monkeypatch):
    require(find_spec("pygame"), "Run: pip install '.[play]'")
    import pygame

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    frame = np.zeros(saving.SCREEN_SHAPE, np.uint8)
    frame[:105, 80:] = 200, 100, 0
    with scanner.open_window(scanner.Keys(), windowed=True) as window:
        window.show_frame(frame)
        shown = pygame.surfarray.array3d(pygame.display.get_surface())
        assert (shown[402:, :298] == (200, 100, 0)).all()
        assert not shown[:398].any()
        assert not shown[:, 302:].any()
        pygame.event.post(pygame.event.Event(pygame.QUIT))
        assert ("abort", True) in window.poll()


@pytest.fixture(scope="module")
def display():
    """The environment of a program that runs on an X server of these tests' own."""
    require(find_spec("pygame"), "Run: pip install '.[play]'")
    require(shutil.which("Xvfb") and shutil.which("xdotool"), "Run: apt install xvfb xdotool")
    with x_server("320x240") as environment:
        yield environment


@contextmanager
def playing(display, folder, *arguments):
    """A real run that is waiting for its trigger, its journal, and a function that types."""

    def send(keys):
        subprocess.run(["xdotool", *keys.split()], env=display, check=True)

    command = [sys.executable, "-m", "layermatch", "play", "-p", "01", "--games", "pong"]
    command += ["-o", folder, "--before-s", "0", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=display, **pipes) as process:
        try:
            path = folder / f"{FIRST}_play.journal"
            until(lambda: entries(path, "run"), process)
            yield process, path, send
        finally:
            process.kill()


def test_injected_keys_play_a_real_window(display, tmp_path):
    with playing(display, tmp_path, "--buttons", "b,y,g,r", "--trigger", "t") as started:
        process, path, send = started

        def see(action):
            until(lambda: any(e["action"] == action for e in entries(path, "frame")), process)

        send("key 5 t")
        see(NOOP)
        send("key --delay 0 b")
        see(LEFT)
        send("keydown y")
        see(RIGHT)
        send("key --delay 10 t t t t")
        frames = len(entries(path, "frame"))
        until(lambda: len(entries(path, "frame")) > frames + 5, process)
        send("key Escape keyup y")
        output, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    play = read_recording(tmp_path / f"{FIRST}_play.h5")
    assert (len(play.pulses_s), play.pulses_s[0], play.info["aborted"]) == (5, 0, True)
    assert (play.actions[np.argmax(play.actions == RIGHT) :] == RIGHT).all()
    assert f"{len(play)} frames, {play.info['late_frames']} late" in output


def test_the_same_command_recovers_a_killed_run(display, tmp_path):
    with playing(display, tmp_path, "--windowed") as (process, path, send):
        send("key 5 5")
        until(lambda: len(entries(path, "pulse")) == 2 and entries(path, "frame")[20:], process)
        assert "Another layermatch is writing" in invoke("-p", "01", "-o", tmp_path).output
        seen_s = [entry["time_s"] for entry in entries(path, "frame")]
        process.kill()
        process.wait()
    assert "aborted, recovered" in invoke("-p", "01", "-o", tmp_path).output
    play = read_recording(tmp_path / f"{FIRST}_play.h5")
    assert (play.times_s[: len(seen_s)].tolist(), len(play.pulses_s)) == (seen_s, 2)
    assert play.frames[-1].any()
    assert "play" in read_events(tmp_path / f"{FIRST}_events.tsv").amplitudes
    assert scanner.next_run(tmp_path, "01", games=["pong"]).name.endswith("run-02")
