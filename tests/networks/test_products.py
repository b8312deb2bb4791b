import numpy as np
import pytest

from rl_pareto.networks.compiled.products import multiply


@pytest.mark.parametrize("rows", [0, 1, 6, 13])
@pytest.mark.parametrize("depth", [0, 1, 47, 300])
@pytest.mark.parametrize("width", [2, 16, 64, 80])
def test_products_of_views_agree_with_numpy_and_write_nothing_else(rows, depth, width):
    rng = np.random.default_rng(0)
    a = rng.standard_normal((2, depth, rows), np.float32).mT
    b = rng.standard_normal((depth, 2, width), np.float32).swapaxes(0, 1)
    for left in (a, a.copy(), a[..., ::-1], np.broadcast_to(a[..., :1], a.shape)):
        for right in (b, b[..., ::-1]):
            around = np.full((2, rows + 6, width + 16), 7, np.float32)
            expected = around.astype(float)
            expected[:, :rows, :width] = left.astype(float) @ right

            multiply(left, right, around[:, :rows, :width])

            np.testing.assert_allclose(around, expected, atol=1e-4)


def test_shapes_that_do_not_fit_are_refused():
    a, b, out = (np.ones((1, *shape), np.float32) for shape in ((6, 9), (8, 16), (6, 16)))
    with pytest.raises(ValueError, match="mismatch"):
        multiply(a, b, out)
