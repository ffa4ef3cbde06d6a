import sys
import threading
from collections import deque
from contextlib import nullcontext
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from ale_py import roms
from helpers import BLOCK_STUDY, brain_map, convolved, save_image, write_study
from scanner_runs import FIRST, entries, invoke, names, until

from layermatch.data.errors import InputError
from layermatch.io import journal
from layermatch.io.events import read_events
from layermatch.study import run_study
from layermatch.worlds.atari import scanner
from layermatch.worlds.atari.games import GAMES, emulator
from layermatch.worlds.atari.scanner import saving
from layermatch.worlds.atari.scanner.buttons import ButtonBox
from layermatch.worlds.atari.scanner.schedule import next_game

NOOP, RIGHT, LEFT, DOWNLEFT, RIGHTFIRE, LEFTFIRE = 0, 3, 4, 9, 11, 12


class Scripted:
    """A screen whose clock moves only when it sleeps, draws or stalls."""

    def __init__(self, *presses, stalls=None):
        """Each press is a role, its time and its length. `stalls` are seconds by frame."""
        changes = [(at, role, True) for role, at, _ in presses]
        changes += [(at + length, role, False) for role, at, length in presses]
        self.changes, self.stalls = deque(sorted(changes)), stalls or {}
        self.time_s, self.frames = 0.0, 0

    def now_s(self):
        return self.time_s

    def sleep(self, seconds):
        self.time_s += max(seconds, 1e-6)

    def poll(self):
        found = []
        while self.changes and self.changes[0][0] <= self.time_s:
            found.append(self.changes.popleft()[1:])
        if ("crash", True) in found:
            raise RuntimeError("crash")
        return found

    def show_frame(self, frame):
        self.time_s += self.stalls.get(self.frames, 0.002)
        self.frames += 1

    def show_cross(self):
        pass

    def show_text(self, text):
        pass


def tap(role, at):
    return role, at, 1e-5


def played(folder, *presses, timing=(0, 1, 0), games=("pong",), session=None, stalls=None):
    run = scanner.next_run(folder, "01", session, games)
    window = nullcontext(Scripted(*presses, stalls=stalls))
    return scanner.play(run, scanner.Timing(*timing), window)


def crashed(folder):
    with pytest.raises(RuntimeError, match="crash"):
        played(folder, tap("pulse", 0), tap("crash", 0.495))
    return folder / f"{FIRST}_play.journal"


def test_a_run_is_logged_on_the_first_pulses_clock(tmp_path):
    pulses = [tap("pulse", 7 + 0.505 * n) for n in range(8)]
    buttons = [tap("right", 7.5), tap("left", 8.01), ("right", 8.495, 0.5)]
    play = played(tmp_path, *pulses, *buttons, timing=(1, 2, 1)).recording
    assert play.pulses_s == pytest.approx(0.505 * np.arange(8), abs=0.004)
    assert play.times_s == pytest.approx(1.002 + np.arange(120) / 60, abs=1e-5)
    # The tap during fixation is dropped, and the one that came with a pulse is not.
    assert play.actions.tolist() == [NOOP, LEFT] + [NOOP] * 28 + [RIGHT] * 30 + [NOOP] * 60
    assert (play.info["aborted"], play.info["late_frames"]) == (False, 0)
    assert names(tmp_path) == [f"{FIRST}_events.tsv", f"{FIRST}_play.h5"]
    events = read_events(tmp_path / f"{FIRST}_events.tsv")
    assert list(events.amplitudes.idxmax(axis=1)) == [
        "fixation",
        "play",
        "left",
        "right",
        "fixation",
    ]
    assert events.onsets_s == pytest.approx([0, 1, 1 + 1 / 60, 1.5, 3], abs=0.003)
    assert events.durations_s == pytest.approx([1, 2, 1 / 60, 0.5, 1], abs=0.003)


def test_the_logged_actions_give_the_logged_frames_rewards_and_episodes(tmp_path, monkeypatch):
    def short_games(game, seed):
        ale = emulator(game, seed)
        ale.setInt("max_num_frames_per_episode", 300)
        ale.loadROM(str(roms.get_rom_path(game)))
        return ale

    monkeypatch.setattr(scanner.loop, "emulator", short_games)
    play = played(tmp_path, tap("pulse", 0), ("left", 0.3, 2), timing=(0, 6, 0)).recording
    assert np.bincount(play.episodes).tolist() == [300, 60]
    ale = short_games("pong", 0)
    for n, frame in enumerate(play.frames[:]):
        if n % 300 == 0:
            ale.reset_game()
        assert ale.act(int(play.actions[n])) == play.rewards[n]
        assert np.array_equal(ale.getScreenRGB(), frame)
    events = pd.read_csv(tmp_path / f"{FIRST}_events.tsv", sep="\t")
    lost_s = events.onset[events.trial_type == "punishment"].tolist()
    assert lost_s
    assert lost_s == pytest.approx(play.times_s[play.rewards < 0], abs=1e-4)


def test_a_stall_is_counted_and_loses_no_pulse(tmp_path):
    pulses = [tap("pulse", at) for at in (0, 0.2, 0.22)]
    saved = played(tmp_path, *pulses, stalls={10: 0.104})
    play = saved.recording
    assert (len(play), len(play.pulses_s), play.info["late_frames"]) == (55, 3, 1)
    assert play.times_s[-1] == pytest.approx(59 / 60 + 0.002, abs=1e-5)
    assert "1 late (1.82%)" in saved.summary


@pytest.mark.parametrize(
    ("game", "buttons", "action"),
    [
        ("pong", ["left", "fire", "brake"], LEFT),
        ("pong", ["left", "right"], RIGHT),
        ("space_invaders", ["fire", "brake", "right"], RIGHTFIRE),
        ("enduro", ["right", "left", "brake", "fire"], LEFTFIRE),
        ("enduro", ["fire", "left", "brake"], DOWNLEFT),
    ],
)
def test_buttons_make_the_games_own_actions(game, buttons, action):
    box = ButtonBox(GAMES[game])
    for button in buttons:
        box.change(button, True)
    assert [box.take_action() for _ in range(6)] == [action] * 6


@pytest.mark.parametrize("game", GAMES)
def test_the_briefest_tap_moves_the_player_whenever_it_comes(game):
    ale = emulator(game, 0)
    for wait in (200, 1, 1, 1):
        for _ in range(wait):
            ale.act(NOOP)
        state, box, screens = ale.cloneState(), ButtonBox(GAMES[game]), []
        box.change("right", True)
        box.change("right", False)
        for actions in ([box.take_action() for _ in range(12)], [NOOP] * 12):
            assert actions[4:] == [NOOP] * 8
            for action in actions:
                ale.act(action)
            screens.append(ale.getScreenRGB())
            ale.restoreState(state)
        assert not np.array_equal(*screens)


def test_the_schedule_is_balanced_seeded_and_never_repeats():
    def schedule(participant, seed=0):
        games = []
        for _ in range(33):
            games.append(next_game(games, list(GAMES), participant, seed))
        return tuple(games)

    schedules = {schedule(str(participant)) for participant in range(20)}
    assert len(schedules) == 20
    for games in schedules:
        assert all(a != b for a, b in pairwise(games))
        assert all(set(games[n : n + 3]) == set(GAMES) for n in range(0, 33, 3))
    assert schedule("01") == schedule("1") != schedule("1", seed=1)


def test_each_run_follows_those_recorded_across_sessions(tmp_path):
    presses, games = (tap("pulse", 0), tap("abort", 0.1)), ("pong", "enduro")
    runs = [played(tmp_path, *presses, games=games, session=session) for session in "11122"]
    a, b = (run.recording.game for run in runs[:2])
    expected = [(1, a, 1), (1, b, 1), (1, a, 2), (2, b, 1), (2, a, 1)]
    assert [run.path.name for run in runs] == [
        f"sub-01_ses-{session}_task-{game}_run-0{run}_play.h5" for session, game, run in expected
    ]
    other = scanner.next_run(tmp_path, "02", games=["space_invaders"])
    assert (other.name, other.info["order"]) == ("sub-02_task-spaceinvaders_run-01", 1)


def test_an_abort_keeps_what_was_played(tmp_path, caplog):
    saved = played(tmp_path, tap("pulse", 0), tap("unfocused", 0.3), tap("abort", 0.495))
    assert len(saved.recording) == 30
    assert saved.summary.endswith(", aborted")
    assert "lost the keyboard at 0.3 s" in caplog.text


@pytest.mark.parametrize("presses", [[], [tap("pulse", 0)]])
def test_an_abort_before_play_leaves_nothing(tmp_path, presses):
    assert played(tmp_path, *presses, tap("abort", 0.5), timing=(1, 1, 1)).recording is None
    assert not names(tmp_path)


def test_practice_needs_no_trigger_and_writes_nothing(tmp_path, monkeypatch):
    screen = Scripted(tap("crash", 5))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(scanner, "open_window", lambda *_, **__: nullcontext(screen))
    assert invoke("--practice", "--play-s", 1).exit_code == 0
    assert (screen.frames, names(tmp_path)) == (180, [])


@pytest.mark.parametrize("ending", ["_events.tsv", "_play.h5"])
def test_a_file_in_the_way_is_never_replaced(tmp_path, ending):
    played(tmp_path / "other", tap("pulse", 0), tap("abort", 0.1))
    path, foreign = crashed(tmp_path), (tmp_path / "other" / f"{FIRST}{ending}").read_bytes()
    (taken := tmp_path / f"{FIRST}{ending}").write_bytes(foreign)
    with pytest.raises(InputError, match="holds another run"):
        scanner.recover(tmp_path, "01")
    assert taken.read_bytes() == foreign
    taken.unlink()
    assert len(scanner.recover(tmp_path, "01")[0].recording) == 30
    assert not path.exists()


def test_a_stray_events_file_is_refused_before_the_run(tmp_path):
    (tmp_path / f"{FIRST}_events.tsv").touch()
    with pytest.raises(InputError, match="exists already"):
        scanner.next_run(tmp_path, "01", games=["pong"])


@pytest.mark.parametrize(
    ("damage", "frames"),
    [
        (lambda data: data[:-5], 29),
        (lambda data: data[:-5] + b"wrong", 29),
        (lambda data: data + bytes(64), 30),
    ],
)
def test_a_damaged_journal_gives_its_whole_entries_and_is_kept(tmp_path, damage, frames):
    path = crashed(tmp_path)
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert scanner.recover(tmp_path, "02") == []
    assert len(scanner.recover(tmp_path, "1")[0].recording) == frames
    assert path.with_suffix(".journal.damaged-1").read_bytes() == damaged


def test_a_stalled_disk_holds_up_nothing_and_a_full_one_is_reported(tmp_path, monkeypatch):
    stalled, released, path = threading.Event(), threading.Event(), tmp_path / "journal"

    def fsync(_):
        stalled.set()
        assert released.wait(60)
        raise OSError("No space left on device")

    def write():
        with journal.writing(path) as writer:
            writer.add({"kind": "pulse"})
            until(lambda: stalled.is_set() and entries(path, "pulse"))
            writer.add({"kind": "frame"}, np.zeros(saving.SCREEN_SHAPE, np.uint8))
            released.set()

    monkeypatch.setattr(journal.os, "fsync", fsync)
    with pytest.raises(OSError, match="cannot be written: No space left"):
        write()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name the participant"),
        ("-p sub-01", "letters and digits"),
        ("-p 01 --session ../1", "letters and digits"),
        ("-p 01 --games pong,endure", "Did you mean 'enduro'"),
        ("-p 01 --buttons 1,2,3", "needs 4 keys"),
        ("-p 01 --before-s -1", "--before-s must be 0 or more"),
        ("-p 01 --play-s nan", "--play-s must be 1 or more"),
        ("-p 01", "pip install '.[play]'"),
    ],
)
def test_mistakes_are_refused(tmp_path, monkeypatch, arguments, message):
    monkeypatch.setitem(sys.modules, "pygame", None)
    result = invoke("-o", tmp_path, *arguments.split())
    assert (result.exit_code, names(tmp_path)) == (1, [])
    assert message in result.output


def test_a_study_finds_the_buttons_in_bold_named_as_in_bids(tmp_path):
    rng, pulses = np.random.default_rng(0), [tap("pulse", 3 + n) for n in range(44)]
    for run, onsets in enumerate([np.array([6, 19, 30]), np.array([9, 17, 33])], 1):
        buttons = [("left", 3 + onset, 3) for onset in onsets]
        played(tmp_path, *pulses, *buttons, timing=(2, 40, 2), session="1")
        data = 500 + rng.standard_normal((4, 3, 2, 44)).astype(np.float32)
        data[0] += 60 * convolved(
            lambda t, on=onsets: ((t[:, None] >= on) & (t[:, None] < on + 3)).sum(1), range(44)
        )
        save_image(tmp_path / f"sub-01_ses-1_task-pong_run-{run}_bold.nii.gz", data, tr=1.0)
    report = run_study(write_study(tmp_path, '[recordings]\nfiles = "*_play.h5"' + BLOCK_STUDY))
    [path] = report.parent.glob("maps/*_r.nii.gz")
    scores = brain_map(report, path.name.removesuffix(".nii.gz"))
    assert scores[0].min() > 0.8 > 0.3 > scores[1:].mean()
