"""From a rollout to what the actor and the critics learn from."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from rl_pareto.envs.actions import mask_bias
from rl_pareto.learning.batch import Batch, Rollout, as_tensor, grouped
from rl_pareto.learning.combiner import EpisodeStats
from rl_pareto.learning.model import Model
from rl_pareto.maths.trajectories import generalised_advantages
from rl_pareto.settings import setting


@dataclass
class DiscountSettings:
    gamma: float = setting(0.995, "The discount, for reward and cost.", ge=0, le=1)
    bootstrap_truncation: bool = setting(
        True, "Value a truncated episode as if it went on. If not, the critics see the time."
    )


@dataclass
class AdvantageSettings:
    gae_lambda: float = setting(0.97, "The λ of generalised advantage estimation.", ge=0, le=1)
    debias_horizon: int = setting(
        0, "Lean the reward's λ to 1 if its bias outweighs the noise of this many updates.", ge=0
    )
    standardise: Literal["both", "reward", "neither"] = setting(
        "both", "Which advantages are divided by their spread. Both are always centred."
    )


class Estimates(NamedTuple):
    batch: Batch
    critic_inputs: np.ndarray
    targets: np.ndarray
    """[B, 1 + K] for the critics of the reward and each cost, in their own units."""
    values: np.ndarray
    """What they say now, of all those rows or of the first few."""

    def explained(self, costs: list[str]) -> dict[str, float]:
        """The share of the targets' variance that the critics predicted."""
        targets = np.array(self.targets[: len(self.values)].T, order="C")
        errors = targets - self.values.T
        return {
            f"{name}_explained": 1 - error.var() / spread if (spread := target.var()) else np.nan
            for name, error, target in zip(("reward", *costs), errors, targets, strict=True)
        }


def prepare(model: Model, rollout: Rollout) -> tuple[Batch, np.ndarray, np.ndarray]:
    """A batch with no advantages yet; the critics' inputs, and `first_seen`, for every row."""
    raw, rows = rollout.obs.reshape(-1, rollout.obs.shape[-1]), _taught(rollout)
    elapsed = np.vstack([rollout.elapsed, rollout.elapsed[-1] + 1])
    places = _sequences(elapsed, model.settings.sequence_length) if model.is_recurrent else None
    firsts = model.first_seen(rollout.obs, elapsed)
    inputs = model.inputs(raw, elapsed.ravel(), places, firsts.reshape(len(raw), -1))
    batch = Batch(
        {
            "inputs": inputs.actor[rows],
            "obs": raw[rows, : model.obs_size],
            "actions": rollout.actions.reshape(-1, *rollout.actions.shape[2:])[rows],
        },
        grouped(rollout.steps, None if places is None else places[rows, 0]),
        choices=model.choices,
    )
    if (start := model.mask_start) is not None:
        masks = raw[rows, start : start + sum(model.choices)]
        batch = batch.changed(mask_bias=mask_bias(masks, model.choices, model.actor.log_std.size))
    return batch.anchored(model.actor.policy(batch)), inputs.critics, firsts


def _taught(rollout: Rollout) -> np.ndarray | slice:
    return np.flatnonzero(~rollout.idle) if rollout.idle.any() else slice(rollout.idle.size)


def estimate(model: Model, rollout: Rollout, episodes: EpisodeStats | None) -> Estimates:
    s, steps, rows = model.settings, rollout.cut.size, _taught(rollout)
    batch, critic_inputs, firsts = prepare(model, rollout)
    values = model.critics(critic_inputs).reshape(*rollout.obs.shape[:2], -1)
    next_values = values[1:].copy()
    if count := len(rollout.cut_obs):
        alone = np.c_[:count, np.zeros(count)].astype(np.float32)
        gone, starts = rollout.elapsed[rollout.cut] + 1, firsts[:-1][rollout.cut]
        last = model.inputs(rollout.cut_obs, gone, alone, starts)
        next_values[rollout.cut] = model.critics(last.critics)
    next_values[rollout.terminated] = 0
    ended = rollout.terminated | rollout.cut
    outcomes = (
        rollout.outcomes if s.bootstrap_truncation else model.baseline.beyond(rollout, s.gamma)
    )

    def at(gae_lambda: float) -> np.ndarray:
        every = generalised_advantages(
            outcomes, values[:-1], next_values, ended, s.gamma, gae_lambda
        )
        return every.reshape(steps, -1)[rows]

    advantages = at(s.gae_lambda)
    if s.debias_horizon:
        corrections = at(1.0)[:, 0] - advantages[:, 0]
        advantages[:, 0] += model.debiasing.share(s.debias_horizon) * corrections

    # Cost is negated here alone, so that larger is better for both. Where there has been none of
    # late, standardising would turn the critic's noise into a push.
    each = (episodes.each or (episodes,)) if episodes else ()
    is_met = [costs.any() for costs in rollout.outcomes[..., 1:].reshape(steps, -1).T]
    if each and not s.bootstrap_truncation:  # A rollout may miss the part of an episode that costs.
        is_met = [met or own.cost > 0 for met, own in zip(is_met, each, strict=True)]
    gains = [advantages[:, 0], *(-advantages[:, k + 1] * met for k, met in enumerate(is_met))]
    scaled = {"both": len(gains), "reward": 1, "neither": 0}[s.standardise]
    scales = [column.std() or 1 if k < scaled else 1 for k, column in enumerate(gains)]
    columns = [(c - c.mean()) / scale for c, scale in zip(gains, scales, strict=True)]
    excess = [(own.cost - own.target) / own.length for own in each] or [0.0]
    batch = replace(
        batch.changed(advantages=np.stack(columns, axis=1, dtype=np.float32)),
        most_odds=episodes.most_odds if episodes else np.inf,
        violation=as_tensor(np.divide(excess, scales[1:], dtype=np.float32)),
    )
    if s.debias_horizon:
        model.debiasing.measure(model.actor, batch, corrections)
    values = values.reshape(len(critic_inputs), -1)[rows]
    return Estimates(batch, critic_inputs[rows], values + advantages, values)


def _sequences(elapsed: np.ndarray, length: int) -> np.ndarray:
    """[(T + 1)·N, 2] each row's sequence and place. One ends with its episode, or at `length`."""
    time = np.arange(len(elapsed))[:, None]
    begun = np.maximum.accumulate(np.where(elapsed == 0, time, 0))
    place = (time - begun) % length
    number = (time - place) * elapsed.shape[1] + np.arange(elapsed.shape[1])
    return np.stack([number, place], axis=-1).reshape(-1, 2).astype(np.float32)
