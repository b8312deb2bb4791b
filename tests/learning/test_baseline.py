import numpy as np

from rl_pareto.learning.baseline import TimeBaseline
from rl_pareto.learning.batch import Rollout
from rl_pareto.maths.trajectories import totals_before


def test_it_is_the_mean_of_what_episodes_had_left_at_each_step():
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 7, 30)
    ends = np.isin(np.arange(lengths.sum()), lengths.cumsum() - 1)[:, None]
    outcomes, never = rng.normal(1, 1, (len(ends), 1, 2)), np.zeros_like(ends)
    elapsed = totals_before(np.ones(ends.shape), ends, np.zeros(1))
    rollout = Rollout(None, None, outcomes, elapsed, ends, never, never, None)
    values = TimeBaseline().values(rollout, 0.9)
    episodes = np.split(outcomes[:, 0], lengths.cumsum()[:-1])
    for step in range(6):
        left = [0.9 ** np.arange(len(e) - step) @ e[step:] for e in episodes if len(e) > step]
        np.testing.assert_allclose(values[step], np.mean(left, axis=0))
