import numpy as np

from rl_pareto.networks.compiled.activations import activate


def test_tanh_is_numpys_at_every_magnitude():
    sizes = np.r_[np.linspace(0, 12, 10_000), np.geomspace(1e-30, 1e38, 1000), np.inf, np.nan]
    values = np.array([sizes, -sizes], np.float32)
    expected = np.tanh(values.astype(np.float64))

    activate(values, np.zeros(len(sizes), np.float32), False)

    np.testing.assert_allclose(values, expected, rtol=4e-7)
