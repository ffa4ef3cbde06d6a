"""The command that runs the Atari task in a scanner."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from layermatch.cli.console import reporting
from layermatch.cli.options import Folder, Seed
from layermatch.data.errors import InputError

Participant = Annotated[str | None, Option("--participant", "-p", help="A BIDS label, like 01.")]
Session = Annotated[str | None, Option(help="A BIDS label, if the scans have sessions.")]
Games = Annotated[str, Option(help="The games to choose from, with commas between them.")]
Practice = Annotated[
    bool, Option("--practice", help="Play each game in turn, with no trigger and no files.")
]
Fixation = Annotated[float, Option(help="Seconds of fixation.")]
Length = Annotated[float | None, Option(help="Seconds of play. Default: 480, or 300 in practice.")]
Buttons = Annotated[str, Option(help="The keys for left, right, brake and fire.")]
Trigger = Annotated[str, Option(help="The key that the scanner sends for each volume.")]
Windowed = Annotated[bool, Option("--windowed", help="Do not fill the screen.")]
Monitor = Annotated[int, Option(min=0, help="Which monitor, from 0.")]


def play(
    participant: Participant = None,
    session: Session = None,
    output: Folder = Path("recordings"),
    games: Games = "pong,enduro,space_invaders",
    practice: Practice = False,
    before_s: Fixation = 60,
    play_s: Length = None,
    after_s: Fixation = 60,
    buttons: Buttons = "1,2,3,4",
    trigger: Trigger = "5",
    windowed: Windowed = False,
    monitor: Monitor = 0,
    seed: Seed = 0,
) -> None:
    """Run the Atari task in a scanner. The same command plays a participant's next run."""
    with reporting() as display:
        from layermatch.worlds.atari import scanner

        keys, names = scanner.Keys(_split(buttons), trigger), _split(games)
        window = scanner.open_window(keys, windowed=windowed, monitor=monitor)
        if practice:
            return scanner.practise(names, 300 if play_s is None else play_s, window)
        if participant is None:
            raise InputError("Name the participant, as in --participant 01, or add --practice.")
        timing = scanner.Timing(before_s, 480 if play_s is None else play_s, after_s)
        # After a crash the scanner may still be running, and its next pulse would start a run.
        if saved := scanner.recover(output, participant):
            display.say("The last run was cut short. Run the command again for the next one.")
        else:
            run = scanner.next_run(output, participant, session, names, seed)
            saved = [scanner.play(run, timing, window)]
    echo("\n".join(run.summary for run in saved))


def _split(names: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in names.split(","))
