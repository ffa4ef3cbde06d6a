import numpy as np
import pytest
from nibabel.affines import apply_affine

from layermatch.data.bold import Grid
from layermatch.report import brains


@pytest.mark.parametrize("x_step", [3, -3])
def test_the_left_of_the_brain_is_drawn_on_the_left(x_step):
    affine = np.diag([x_step, 3, 3, 1.0])
    affine[0, 3] = -4.5 * x_step
    grid = Grid(np.ones((10, 10, 10), bool), affine)
    left = apply_affine(affine, np.argwhere(grid.mask))[:, 0] < 0
    axial = brains.score_map(left * 0.5, left, grid, np.ones(1000), "r").axes[0]
    overlay = axial.images[-1].get_array()
    assert np.nonzero(~overlay.mask)[1].max() <= overlay.shape[1] / 2
    assert [(text.get_text(), text.get_position()[0]) for text in axial.texts] == [
        ("L", 0),
        ("R", 1),
    ]


def test_display_smoothing_is_five_millimetres_and_does_not_fade_at_edges():
    grid = Grid(np.ones((41, 1, 1), bool), np.diag([0.5, 1, 1, 1]))
    smoothed = brains.smooth_for_display(np.eye(41)[20], np.ones(41, bool), grid)
    assert smoothed[25] / smoothed[20] == pytest.approx(0.5, abs=0.01)
    edge = brains.smooth_for_display(np.full(41, 0.3), np.arange(41) < 9, grid)
    np.testing.assert_allclose(edge, [0.3] * 9 + [np.nan] * 32, rtol=1e-5)
