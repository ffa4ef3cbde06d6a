"""A run as a BIDS events table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from layermatch.data.recording import Recording
from layermatch.worlds.atari.scanner.buttons import BOX
from layermatch.worlds.atari.signals import presses


def events_table(play: Recording, fixations_s: Sequence[float], end_s: float) -> pd.DataFrame:
    """Fixations, play, each stretch of frames with a button down, and each gain and loss.

    `fixations_s` are the times when the cross appeared, and `end_s` is when the run ended.
    """
    start_s = play.times_s[0]
    stop_s = next((onset for onset in fixations_s if onset > start_s), end_s)
    edges = np.append(play.times_s, stop_s)
    rows = [(onset, start_s if onset <= start_s else end_s, "fixation") for onset in fixations_s]
    rows.append((start_s, stop_s, "play"))
    for button in BOX:
        changes = np.flatnonzero(np.diff(presses(play.actions, button), prepend=0, append=0))
        rows += [(down, up, button) for down, up in edges[changes].reshape(-1, 2)]
    for name, frames in (("reward", play.rewards > 0), ("punishment", play.rewards < 0)):
        rows += [(onset, onset, name) for onset in play.times_s[frames]]
    table = pd.DataFrame(
        [(onset, end - onset, name) for onset, end, name in rows],
        columns=["onset", "duration", "trial_type"],
    )
    return table.sort_values("onset", kind="stable").round(4)
