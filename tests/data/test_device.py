import numpy as np
import pytest
import torch

from layermatch.data.device import matmul


@pytest.mark.parametrize("transposed", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_large_products_are_right_in_any_layout(transposed):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal((2, 300, 400), np.float32)[1, :, 50:350] for _ in range(2))
    a, b = (x.T if flip else x for x, flip in zip((a, b), transposed, strict=True))
    found = matmul(torch.from_numpy(a), torch.from_numpy(b))
    np.testing.assert_allclose(found, a.astype(float) @ b.astype(float), atol=2e-4)
