import numpy as np
import pytest
import torch

from rl_pareto.algorithms import METHODS, method, settings_for
from rl_pareto.envs.registry import resolve
from rl_pareto.learning.combiner import EpisodeStats
from rl_pareto.settings import Settings


def episodes(cost):
    return EpisodeStats(0, cost, 1000, 25, 0)


@pytest.mark.parametrize("rule", ["classic", "softplus"])
def test_dual_ascent_is_adam_on_the_multiplier(rule):
    lagrange = METHODS["ppo-lag"].combiner(Settings(multiplier_rule=rule, initial_multiplier=1))
    link = torch.nn.functional.softplus if rule == "softplus" else torch.clone
    parameter = torch.tensor(np.log(np.e - 1) if rule == "softplus" else 1.0, requires_grad=True)
    adam = torch.optim.Adam([parameter], 0.035, maximize=True)
    for cost in (80, 60, 20, 5, 30):
        lagrange.observe(episodes(cost))
        adam.zero_grad()
        (link(parameter) * (cost - 25)).backward()
        adam.step()
    assert lagrange.multiplier == pytest.approx(link(parameter).item(), rel=1e-5)


def test_the_pid_multiplier_does_not_wind_up_below_zero():
    lagrange = METHODS["ppo-lag"].combiner(Settings())
    for _ in range(1000):
        lagrange.observe(episodes(0))
    assert lagrange.weights(np.eye(2)).tolist() == [1, 0]
    lagrange.observe(episodes(30))
    assert lagrange.multiplier > 0


@pytest.mark.parametrize(
    ("cost", "gains", "accepted"),
    [
        (15, (0.1, -0.009), True),
        (15, (0.1, -0.011), False),
        (15, (-0.1, 0.1), False),
        (35, (-0.1, 0.001), True),
        (35, (0.1, -0.001), False),
    ],
)
def test_cpo_spends_only_its_slack_and_gives_up_return_only_when_over(cost, gains, accepted):
    cpo = METHODS["cpo"].combiner(
        settings_for("cpo", resolve("SafetyPointGoal1-v0"), {"cpo_margin_gain": 0})
    )
    cpo.observe(episodes(cost))
    assert cpo.accepts(np.array(gains), np.ones(2)) == accepted


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ppolag", "Did you mean 'ppo-lag'"),
        ("nowhere:X", "no module nowhere"),
        ("math:pi", "neither"),
    ],
)
def test_a_wrong_algorithm_is_refused(name, message):
    with pytest.raises(ValueError, match=message):
        method(name)


def test_cpo_refuses_cost_advantages_without_their_units():
    with pytest.raises(ValueError, match="own units"):
        settings_for("cpo", resolve("SafetyPointGoal1-v0"), {"standardise": "both"})
