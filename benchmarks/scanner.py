"""`layermatch play` in a real window, with injected buttons and a pulse each second.

    python -m benchmarks.scanner [--seconds 480] [--game pong] [--size 1024x768]

It starts its own Xvfb, so it needs `apt install xvfb xdotool`. Run it on an idle machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from layermatch.io import read_recording

FIXATION_S = 2


@contextmanager
def x_server(size: str) -> Iterator[dict[str, str]]:
    command = f"Xvfb -displayfd 1 -screen 0 {size}x24 -nolisten tcp -noreset".split()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            number = int(server.stdout.readline())
            yield os.environ | {"DISPLAY": f":{number}", "SDL_VIDEODRIVER": "x11"}
        finally:
            server.terminate()


def inject(seconds: int, env: dict[str, str]) -> np.ndarray:
    """Each second: a pulse while one button is held, then a tap. Returns when each was sent."""
    rng, start, sent = np.random.default_rng(0), time.perf_counter(), []
    for second in range(seconds):
        held, tapped = rng.choice(list("1234"), 2)
        keys = f"keydown {held} key --delay 0 5 sleep 0.4 keyup {held} key --delay 0 {tapped}"
        time.sleep(max(start + second - time.perf_counter(), 0))
        sent.append(time.perf_counter())
        subprocess.run(["xdotool", *keys.split()], env=env, check=True)
    return np.array(sent) - sent[0]


def play(game: str, seconds: int, folder: str, env: dict[str, str]) -> np.ndarray:
    command = [sys.executable, "-m", "layermatch", "play", "-p", "01", "-o", folder]
    command += f"--games {game} --play-s {seconds}".split()
    command += f"--before-s {FIXATION_S} --after-s {FIXATION_S}".split()
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=env, **pipes) as process:
        try:
            lines = []
            for line in process.stderr:
                if "waiting for the trigger" in line:
                    break
                lines.append(line)
            else:
                sys.exit("".join(lines))
            sent_s = inject(seconds + 2 * FIXATION_S, env)
            print(process.communicate(timeout=600)[1], end="", file=sys.stderr)
        finally:
            process.kill()
    return sent_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=480, help="of play")
    parser.add_argument("--game", default="pong")
    parser.add_argument("--size", default="1024x768", help="of the screen")
    args = parser.parse_args()
    with x_server(args.size) as env, tempfile.TemporaryDirectory() as folder:
        sent_s = play(args.game, args.seconds, folder, env)
        run = read_recording(next(Path(folder).glob("*_play.h5")))
    late, gaps_s = run.info["late_frames"], np.diff(run.times_s)
    print(f"{args.game}, {args.seconds} s at {args.size}")
    print(f"frames a second  {len(run) / args.seconds:.2f}")
    print(f"late frames      {late / len(run):.3%} ({late} of {len(run)})")
    print(f"longest frame    {1000 * gaps_s.max():.1f} ms")
    print(f"with a button    {np.mean(run.actions != 0):.0%} of frames")
    print(f"pulses           {len(sent_s)} sent, {len(run.pulses_s)} logged")
    if len(sent_s) == len(run.pulses_s):
        print(f"pulse delay      varies by {1000 * np.ptp(run.pulses_s - sent_s):.1f} ms")


if __name__ == "__main__":
    main()
