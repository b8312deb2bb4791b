"""Testing a user's rule as a policy is tested, and keeping it where training did no better."""

from contextlib import closing
from typing import Any

from rl_pareto.constraints import Limits
from rl_pareto.evaluation.episodes import Player
from rl_pareto.evaluation.scores import Evidence
from rl_pareto.evaluation.selection import choose_and_test
from rl_pareto.learning.monitor import TestSettings, most_stages
from rl_pareto.policy.policy import Policy
from rl_pareto.policy.rule import Rule
from rl_pareto.seeds import Stream

Tested = tuple[Policy | Rule, dict[str, Any]]

_PILOT_EPISODES = 5
_SUMMARY = ("return", "cost", "verdict", "episodes")


def score_rule(
    rule: Rule, limits: Limits, seed: int, steps: int, settings: TestSettings, repeatable: bool
) -> dict[str, Any]:
    """The record of its test, on the episodes that test a policy of this seed and budget."""
    with closing(Player(rule.spec)) as player:
        pilot = player.play(rule, Stream.VALIDATION.of(seed, 0), _PILOT_EPISODES)
    planned = settings.episodes(steps, pilot.lengths.mean())
    _, record = choose_and_test(
        [rule],
        rule.spec,
        limits,
        seed,
        validation_episodes=0,
        test_sizes=settings.sizes(planned, most_stages(limits)),
        evidence=Evidence(pilot.by_cost.max(1), repeatable),
    )
    return record | {"rule": rule.name}


def better_of(trained: Tested, rule: Tested) -> Tested:
    """The rule if it is feasible, unless the trained policy is too and earns as much."""
    (policy, ours), (_, theirs) = trained, rule
    is_beaten = ours["verdict"] == "feasible" and ours["return"] >= theirs["return"]
    if is_beaten or theirs["verdict"] != "feasible":
        return policy, ours | {"start": {key: theirs[key] for key in _SUMMARY}}
    advice = (
        f"The result is the rule {theirs['rule']} itself. The trained policy returned "
        f"{ours['return']:.4g} against its {theirs['return']:.4g}, and was {ours['verdict']}."
    )
    return rule[0], theirs | {"trained": {key: ours[key] for key in _SUMMARY}, "advice": advice}
