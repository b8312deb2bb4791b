"""One update of the actor and critics from one rollout: the loop that every method shares."""

from dataclasses import dataclass, field

import numpy as np

from rl_pareto.learning.batch import Batch, Rollout, Team
from rl_pareto.learning.combiner import Combiner
from rl_pareto.learning.model import Model
from rl_pareto.learning.state import TRANSIENT
from rl_pareto.learning.step_rules import ClippedAdam, TrustRegion, Update
from rl_pareto.maths.trajectories import generalised_advantages
from rl_pareto.settings import Settings


@dataclass(eq=False)
class Trainer:
    model: Model
    combiner: Combiner
    step_rule: ClippedAdam | TrustRegion
    rng: np.random.Generator
    settings: Settings = field(metadata=TRANSIENT)
    team: Team = field(default=Team(), metadata=TRANSIENT)

    def update(self, rollout: Rollout, progress: float) -> list[dict[str, float]]:
        """Learn from a rollout, `progress` of the way through training; return diagnostics."""
        s, model = self.settings, self.model
        decay = 1 - min(progress, 1) * (1 - s.final_lr_fraction)
        raw = rollout.obs.reshape(-1, rollout.obs.shape[-1])
        if s.normalise_observations and not model.normaliser.held:
            model.measure(raw, self.rng)
        elapsed = np.concatenate([rollout.elapsed.ravel(), rollout.elapsed[-1] + 1])
        obs, valued = model.inputs(raw, elapsed)
        advantages, values = self.estimate(rollout, valued)
        obs, valued = obs[: len(values)], valued[: len(values)]
        actions = rollout.actions.reshape(len(obs), *rollout.actions.shape[2:])
        log_prob = model.actor.log_prob(model.actor.network(obs), actions)
        batch = Batch(obs, actions, log_prob, self._ascent(advantages, rollout))

        stats = self.step_rule.step(
            Update(model.actor, self.combiner, batch, s, decay, self.team, self.rng)
        )
        targets = values + advantages
        model.critics.fit(valued, targets, decay, self.team, self.rng)

        summary = self.combiner.diagnostics()
        for k, name in enumerate(("reward", "cost")):
            spread = targets[:, k].var()
            summary[f"{name}_explained"] = 1 - advantages[:, k].var() / spread if spread else np.nan
        if model.actor.log_std.size:
            summary["std"] = float(np.exp(model.actor.log_std).mean())
        return [*stats, summary]

    def estimate(self, rollout: Rollout, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[T·N, 2] advantages and values of reward and cost, from the critics' inputs."""
        critics, s = self.model.critics, self.settings
        values = critics(obs).reshape(*rollout.obs.shape[:2], -1)
        next_values = values[1:].copy()
        _, cut_inputs = self.model.inputs(rollout.cut_obs, rollout.elapsed[rollout.cut] + 1)
        next_values[rollout.cut] = critics(cut_inputs)
        next_values[rollout.terminated] = 0
        ended = rollout.terminated | rollout.cut
        advantages = generalised_advantages(
            rollout.outcomes, values[:-1], next_values, ended, s.gamma, s.gae_lambda
        )
        return advantages.reshape(ended.size, -1), values[:-1].reshape(ended.size, -1)

    def _ascent(self, advantages: np.ndarray, rollout: Rollout) -> np.ndarray:
        """Centre and scale. Cost is negated here alone, so that larger is better for both."""
        reward, safety = advantages[:, 0], -advantages[:, 1]
        if not rollout.outcomes[..., 1].any():
            safety = np.zeros_like(
                safety
            )  # Standardising would turn the critic's noise into a push.
        scaled = {"both": 2, "reward": 1, "neither": 0}[self.settings.standardise]
        columns = [
            (column - column.mean()) / (column.std() or 1 if k < scaled else 1)
            for k, column in enumerate((reward, safety))
        ]
        return np.stack(columns, axis=1, dtype=np.float32)
