"""The rodent's egocentric camera."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layermatch.data.errors import InputError
from layermatch.data.rodent import IMAGE_SIZE
from layermatch.worlds.rodent.simulator import NEEDS_EGL, mujoco

_MOST_GEOMS = 1000


class Camera:
    """Draws one compiled model. The fast look has no shadows, reflections or multisampling."""

    def __init__(self, model: Any, look: str) -> None:
        self._model, self._scene = model, mujoco.MjvScene(model, _MOST_GEOMS)
        if look == "fast":
            model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
            model.vis.global_.offwidth = model.vis.global_.offheight = IMAGE_SIZE
            for effect in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
                self._scene.flags[effect] = 0
        self._options, self._eye = mujoco.MjvOption(), mujoco.MjvCamera()
        # As in dm_control, the rodent sees its skin, but not the shapes that it collides with.
        self._options.geomgroup[1:3] = 0
        self._eye.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._eye.fixedcamid = model.camera("walker/egocentric").id
        opengl().make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._viewport = mujoco.MjrRect(0, 0, IMAGE_SIZE, IMAGE_SIZE)

    def draw(self, data: Any) -> NDArray[np.uint8]:
        """Height x width x RGB."""
        image = np.empty((IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        opengl().make_current()
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        mujoco.mjv_updateScene(
            self._model, data, self._options, None, self._eye, everything, self._scene
        )
        mujoco.mjr_render(self._viewport, self._scene, self._context)
        mujoco.mjr_readPixels(image, None, self._viewport, self._context)
        return image[::-1].copy()

    def close(self) -> None:
        opengl().make_current()
        self._context.free()


@cache
def opengl() -> Any:
    """The process's one OpenGL context."""
    try:
        return mujoco.GLContext(IMAGE_SIZE, IMAGE_SIZE)
    except (ImportError, RuntimeError) as error:
        raise InputError(f"{NEEDS_EGL}\n({error})") from error
