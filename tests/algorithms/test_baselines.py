import numpy as np
import pytest
import torch
from parts import combiner, settings
from scipy.optimize import minimize

from rl_pareto import method
from rl_pareto.learning.combiner import EpisodeStats


def episodes(cost):
    return EpisodeStats(0, cost, 1000, 25, 0)


@pytest.mark.parametrize("rule", ["classic", "softplus"])
def test_dual_ascent_is_adam_on_the_multiplier(rule):
    lagrange = combiner("ppo-lag", multiplier_rule=rule, initial_multiplier=1)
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
    lagrange = combiner(
        "ppo-lag",
    )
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
    cpo = combiner("cpo", cpo_margin_gain=0)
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
        settings("cpo", standardise="both")


@pytest.mark.parametrize("seed", range(20))
def test_pcpo_projects_trpos_step_onto_the_constraint(seed):
    rng, pcpo = np.random.default_rng(seed), combiner("pcpo")
    reward, safety = gradients = rng.normal(size=(2, 5))
    pcpo.violation, max_kl = rng.normal(0, 0.1), 0.02
    start = reward * np.sqrt(2 * max_kl) / np.linalg.norm(reward)
    holds = {"type": "ineq", "fun": lambda step: safety @ step - pcpo.violation}
    nearest = minimize(lambda s: ((s - start) ** 2).sum(), start, constraints=holds, tol=1e-14).x

    step = pcpo.trust_weights(gradients @ gradients.T, max_kl) @ gradients

    expected = nearest / max(np.linalg.norm(nearest) / np.linalg.norm(start), 1)
    np.testing.assert_allclose(step, expected, atol=1e-5)


def test_ipos_weight_is_the_slope_of_its_barrier():
    ipo = combiner("ipo", ipo_t=10)
    ipo.observe(episodes(20))
    slack = torch.tensor(1 - 20 / 25, requires_grad=True)
    (slack.log() / 10).backward()
    assert ipo.weight == pytest.approx(slack.grad.item())


@pytest.mark.parametrize("name", ["control", "ppo-lag", "ipo", "crpo", "cpo", "pcpo"])
def test_far_over_the_limit_the_reward_keeps_its_floor_and_no_more(name):
    own = combiner(name)
    for _ in range(300):
        own.observe(EpisodeStats(0, 1e6, 1000, 25, 0, floor=0.3))
    weights = own.trust_weights(np.eye(2), 0.01)
    assert weights[0] / weights.sum() == pytest.approx(0.3, abs=0.04)
