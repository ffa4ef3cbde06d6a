"""The Atari paper's task, for a person in a scanner."""

from layermatch.worlds.atari.scanner.buttons import Keys
from layermatch.worlds.atari.scanner.loop import Timing
from layermatch.worlds.atari.scanner.runs import play, practise, recover
from layermatch.worlds.atari.scanner.saving import Saved
from layermatch.worlds.atari.scanner.schedule import next_run
from layermatch.worlds.atari.scanner.screen import open_window

__all__ = ["Keys", "Saved", "Timing", "next_run", "open_window", "play", "practise", "recover"]
