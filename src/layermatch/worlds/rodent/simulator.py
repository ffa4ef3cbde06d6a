"""The simulator's libraries, set up to draw without a display.

Importing this module raises an `InputError` that says what to install, if anything is missing.
"""

import os
import sys
from ctypes.util import find_library
from typing import Any

from layermatch.data.errors import InputError

if sys.platform == "linux":
    os.environ.setdefault("MUJOCO_GL", "egl")
    # Software OpenGL loses time by spreading so small an image over threads.
    os.environ.setdefault("LP_NUM_THREADS", "0")

NEEDS_EGL = (
    "The rodent's camera needs the system's EGL libraries. On Debian or Ubuntu, run: "
    "sudo apt-get install libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri"
)
if os.environ.get("MUJOCO_GL") == "egl" and not find_library("EGL"):
    raise InputError(NEEDS_EGL)

try:
    import cma
    import mujoco
    from dm_control import mjcf
    from dm_control.locomotion.arenas import floors
    from dm_control.locomotion.examples import basic_rodent_2020
    from dm_control.locomotion.props import target_sphere
    from dm_control.locomotion.walkers import rodent
    from dm_control.rl.control import PhysicsError
except ModuleNotFoundError as error:
    raise InputError(
        f"The rodent needs {error.name}. In layermatch's folder, run: pip install '.[rodent]'"
    ) from error
except (ImportError, AttributeError) as error:
    raise InputError(f"{NEEDS_EGL}\n({error})") from error

__all__ = ["BUILDERS", "NEEDS_EGL", "ORBS", "RAT", "PhysicsError", "cma", "flat_ground", "mujoco"]

RAT = rodent.Rat
ORBS = (target_sphere.TargetSphere, target_sphere.TargetSphereTwoTouch)
BUILDERS = {
    "bowl": basic_rodent_2020.rodent_escape_bowl,
    "gaps": basic_rodent_2020.rodent_run_gaps,
    "maze": basic_rodent_2020.rodent_maze_forage,
    "two_tap": basic_rodent_2020.rodent_two_touch,
}


def flat_ground() -> Any:
    """A MuJoCo model of the rodent on a floor, with the tasks' time step."""
    arena, walker = floors.Floor(), rodent.Rat()
    walker.create_root_joints(arena.attach(walker))
    arena.mjcf_model.option.timestep = 0.001
    return mjcf.Physics.from_mjcf_model(arena.mjcf_model).model.copy().ptr
