"""Learning a rule's actions, on the states that the learner itself meets (Ross et al., 2011)."""

from typing import Any

import numpy as np

from rl_pareto.learning.adam import Adam
from rl_pareto.learning.advantages import prepare
from rl_pareto.learning.batch import Rollout, Shard
from rl_pareto.learning.model import Model
from rl_pareto.policy.policy import Policy
from rl_pareto.policy.rule import Rule

ROUNDS = 5
RULE_DEFAULTS = {"initial_std": 0.15, "candidates": 40}
"""The usual noise would throw away what a rule knows; and an early policy may be the safest."""

_SHARE, _MOST_STEPS, _MOST_NUMBERS = 0.1, 200_000, 50_000_000
_LR, _MINIBATCH, _UPDATES = 4e-3, 256, 1000
_FORBIDDEN = -1e8  # The log-probability of an action that its mask forbids is below this.


def warm_up_steps(total_steps: int) -> int:
    """For imitating a rule; and as many for the critics to learn a start's values."""
    return min(int(_SHARE * total_steps), _MOST_STEPS)


def round_steps(total_steps: int, obs_size: int) -> int:
    return max(min(warm_up_steps(total_steps), _MOST_NUMBERS // obs_size) // ROUNDS, 1)


class Lesson:
    """Stands in for a policy in one rollout, and notes what the rule would do at each step."""

    def __init__(self, policy: Policy, rule: Rule, rule_leads: bool) -> None:
        self.policy, self.rule, self.rule_leads = policy, rule, rule_leads
        self.answers: list[np.ndarray] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self.policy, name)

    def sample(self, obs: np.ndarray, state: Any, rng: np.random.Generator) -> tuple[Any, Any]:
        own, state = self.policy.sample(obs, state, rng)
        self.answers.append(self.rule.sample(obs)[0])
        return self.answers[-1] if self.rule_leads else own, state

    def marked(self, rollout: Rollout) -> Rollout:
        """With the rule's actions in place of those taken."""
        return rollout._replace(actions=self.policy.standardised(np.array(self.answers)))


def imitate(model: Model, rollout: Rollout, rng: np.random.Generator) -> None:
    """Raise the likelihood of the rollout's actions. The action noise stays as it is."""
    actor, adam = model.actor, Adam()
    batch, log_std = prepare(model, rollout)[0], actor.log_std.copy()
    epochs = -(-_UPDATES * _MINIBATCH // max(len(batch), _MINIBATCH))
    minibatches = list(Shard().minibatches(batch.groups, _MINIBATCH, epochs, rng))
    for index, chosen in enumerate(minibatches):
        part = batch.take(*chosen)
        likelihoods = actor.forward(part).log_prob(part.actions) * (part.log_prob > _FORBIDDEN)
        lr = _LR * (1 - index / len(minibatches))
        adam.descend(actor.network.params, actor.gradient(-likelihoods.mean()), lr)
        actor.log_std[:] = log_std
