"""The Learner. Each of RLlib's hooks does its own part of a step, so overriding one changes it."""

from collections.abc import Container
from dataclasses import asdict, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from ray.rllib.utils.metrics import NUM_ENV_STEPS_SAMPLED_LIFETIME

from rl_pareto.algorithms import method
from rl_pareto.envs.actions import is_continuous
from rl_pareto.learning import imitation
from rl_pareto.learning.advantages import Estimates
from rl_pareto.learning.batch import Batch, Rollout, Shard
from rl_pareto.learning.combiner import EpisodeStats
from rl_pareto.learning.distributions import Distribution
from rl_pareto.learning.losses import Losses
from rl_pareto.learning.state import Slots
from rl_pareto.learning.step_rules import Update
from rl_pareto.ray_internals import LearnerInternals
from rl_pareto.seeds import Stream

Gradients = dict[Any, torch.Tensor]
"""The actor has one parameter: the flat vector of its weights, then its log noise."""


class _Outputs(dict[str, Any]):
    """`fwd_out`. RLlib's usual column is made only if it is asked for."""

    def __missing__(self, key: str) -> torch.Tensor:
        if key != Columns.ACTION_DIST_INPUTS:
            raise KeyError(key)
        outputs, *noise = self["policy"][:2]
        return torch.cat([outputs, *(row.expand(len(outputs), -1) for row in noise)], dim=1)


class ConstrainedLearner(LearnerInternals, TorchLearner):
    config: Any
    networks: Any

    def build(self) -> None:
        super().build()
        self.settings = settings = self.config.settings
        self.networks = self.module[DEFAULT_MODULE_ID]
        self.networks.move_to(self.device)
        self.model, self.actor = self.networks.model, self.networks.model.actor
        self.costs = [own.name for own in self.config.limits]
        chosen, actions = method(self.config.method), self.networks.action_space
        chosen.require_actions(self.config.method, self.config.env_spec.id, is_continuous(actions))
        self.loss, self.combiner, self.step_rule = chosen.build(settings, self.costs)
        self.buffer = self.step_rule.attach(self.model)
        self.rng = np.random.default_rng(Stream.LEARNER.of(self.config.seed, 0))
        self.episodes: EpisodeStats | None = None
        self.shard = Shard()
        if settings.num_learners > 1:
            self.shard = Shard(torch.distributed.get_rank(), settings.num_learners, self._total)

    def update(  # type: ignore[override]
        self,
        *,
        training_data: Any,
        steps: int,
        episode_stats: EpisodeStats | None,
        critics_only: bool = False,
        **kwargs: Any,
    ) -> dict[str, Any]:
        """Learn from the rollout that brought the run to `steps`."""
        s, model = self.settings, self.model
        rollout: Rollout = training_data.batch
        progress = min((steps - rollout.steps) / self.config.total_steps, 1)
        if episode_stats and not critics_only:
            self.episodes = episode_stats
            self.combiner.observe(episode_stats)
        if progress <= s.normaliser_share:
            model.measure(rollout.obs, self.rng)
        stats, summary = [], {}
        for estimates in self.step_rule.estimates(model, rollout, self.episodes, self.rng):
            stats += self._learn(estimates, steps, progress, critics_only)
            summary = estimates.explained(self.costs if self.costs[1:] else ["cost"])
            if model.choices or not self.actor.log_std.size:
                summary["entropy"] = -float(estimates.batch.columns["log_prob"].mean())
        summary = self.combiner.diagnostics() | summary
        if s.get("debias_horizon"):
            summary["debiased"] = model.debiasing.share(s.debias_horizon)
        if self.actor.log_std.size:
            summary["std"] = float(np.exp(self.actor.log_std).mean())
        return {"diagnostics": [*stats, summary], "policy": self.networks.policy(steps)}

    def _learn(
        self, estimates: Estimates, steps: int, progress: float, critics_only: bool
    ) -> list[dict[str, float]]:
        batch, weights = estimates.batch, None
        decay = 1 - progress * (1 - self.settings.final_lr_fraction)
        if not self.combiner.needs_gradients:
            weights = np.asarray(self.combiner.weights(np.eye(1 + len(self.costs))))
            batch = batch.mixed(weights)

        timesteps = {NUM_ENV_STEPS_SAMPLED_LIFETIME: steps}
        self.before_gradient_based_update(timesteps=timesteps)
        self.current = update = Update(
            self.actor, self.combiner, batch, weights, decay, self.shard, self.rng,
            self._descend, self._evaluate,
        )  # fmt: skip
        if not critics_only:
            log_std = self.actor.log_std.copy()
            self.step_rule.step(update)
            self.actor.schedule_noise(progress, log_std)
        self.model.critics.fit(
            estimates.critic_inputs, estimates.targets, batch.groups, decay, self.shard, self.rng
        )
        self.after_gradient_based_update(timesteps=timesteps)
        del self.current
        return update.stats

    def imitate(self, rollout: Rollout, is_last: bool) -> None:
        """The last round fixes the normaliser, whose drift would undo what was learnt."""
        model, normaliser = self.model, self.model.normaliser
        model.measure(rollout.obs, self.rng)
        if is_last:
            normaliser.hold(normaliser.mean, normaliser.std)
        imitation.imitate(model, rollout, self.rng)

    def _descend(self, batch: Batch) -> None:
        self._share = len(batch) / batch.whole
        gradients = self.compute_gradients(self._losses(self.actor.forward(batch), batch))
        self.apply_gradients(self.postprocess_gradients(gradients))

    def _evaluate(self, batch: Batch) -> np.ndarray:
        with torch.no_grad():
            losses = _as_losses(self._losses(self.actor.policy(batch), batch)[DEFAULT_MODULE_ID])
        values = losses.objectives.numpy().astype(float)
        values[0] += float(losses.shared)
        return values

    def _losses(self, policy: Distribution, batch: Batch) -> dict[str, Any]:
        outputs = {DEFAULT_MODULE_ID: _Outputs(policy=policy)}
        return self.compute_losses(fwd_out=outputs, batch={DEFAULT_MODULE_ID: batch})

    def compute_losses(self, *, fwd_out: dict[str, Any], batch: dict[str, Any]) -> dict[str, Any]:
        return {
            id: self.compute_loss_for_module(
                module_id=id, config=self.config, batch=batch[id], fwd_out=fwd_out[id]
            )
            for id in fwd_out
        }

    def compute_loss_for_module(  # type: ignore[override]
        self, *, module_id: str, config: Any, batch: Batch, fwd_out: dict[str, Any]
    ) -> Losses | torch.Tensor:
        """`Losses`; or a [K] tensor of objectives; or one number, which needs no combiner."""
        return self.loss(fwd_out["policy"], batch)

    def compute_gradients(self, loss_per_module: dict[str, Any], **kwargs: Any) -> Gradients:
        """[K, P], a row for each objective, averaged over the learners; then one for `shared`."""
        losses = _as_losses(loss_per_module[DEFAULT_MODULE_ID])
        self._objectives = count = len(losses.objectives)
        rows = [self.actor.gradient(losses.objectives, row) for row in _unit_vectors(count)]
        if isinstance(losses.shared, torch.Tensor) and losses.shared.requires_grad:
            rows.append(self.actor.gradient(losses.shared.sum()))
        gradients = np.array(rows)
        if self.shard.size > 1:
            gradients = self.shard.total(gradients * np.float32(self._share))
        return {self.actor.parameter: torch.from_numpy(gradients)}

    def postprocess_gradients(self, gradients_dict: Gradients) -> Gradients:  # type: ignore[override]
        return self.postprocess_gradients_for_module(
            module_id=DEFAULT_MODULE_ID, config=self.config, module_gradients_dict=gradients_dict
        )

    def postprocess_gradients_for_module(  # type: ignore[override]
        self, *, module_id: str, config: Any = None, module_gradients_dict: Gradients
    ) -> Gradients:
        """The combiner: from those rows to one [P] direction."""
        rows, count = module_gradients_dict[self.actor.parameter].numpy(), self._objectives
        direction = self.step_rule.direction(self.current, rows[:count], rows[count:])
        return {self.actor.parameter: torch.from_numpy(direction)}

    def apply_gradients(self, gradients_dict: Gradients) -> None:  # type: ignore[override]
        """The step: Adam's, or a trust region's line search."""
        if (direction := gradients_dict.get(self.actor.parameter)) is not None:
            self.step_rule.apply(self.current, direction.numpy())

    def configure_optimizers(self) -> None:
        """The step rule and the critics hold their own."""

    def slots(self) -> Slots:
        """Where each entry of a checkpoint lives."""
        model, critics, normaliser = self.model, self.model.critics, self.model.normaliser
        slots: Slots = {
            "actor_weights": (self.actor.network, "params"),
            "value_mean": (critics, "mean"),
            "value_std": (critics, "std"),
            "value_updates": (critics, "updates"),
            "obs_mean": (normaliser, "mean"),
            "obs_std": (normaliser, "std"),
            "obs_variance": (normaliser, "variance"),
            "obs_bounds": (normaliser, "bounds"),
            "obs_count": (normaliser, "count"),
            "horizon": (model, "horizon"),
            "starts": (model, "starts"),
            "debiasing": (model, "debiasing"),
            "baseline": (model, "baseline"),
            "learner_random": (self, "rng"),
            "episode_stats": (self, "_episode_fields"),
            "loss": (self, "loss"),
            "combiner": (self, "combiner"),
            "step_rule": (self, "step_rule"),
        }
        for index, (network, adam) in enumerate(zip(critics.networks, critics.adams, strict=True)):
            slots[f"critic{index}_weights"] = network, "params"
            slots[f"critic{index}_adam_moments"] = adam, "moments"
            slots[f"critic{index}_adam_steps"] = adam, "steps"
        if self.buffer:
            slots["lagged_critics"] = critics, "lagged"
            slots["replay_count"] = self.buffer, "count"
            slots["replay_newest"] = self.buffer, "newest"
        return slots

    def replay_blocks(self, known: Container[int]) -> dict[int, np.ndarray | None]:
        """The rest of the buffer, by number. None stands for one that the caller has."""
        if not self.buffer:
            return {}
        held = self.buffer.full_blocks
        return {n: None if n in known else self.buffer.block(n).copy() for n in held}

    def load_replay_block(self, number: int, rows: np.ndarray) -> None:
        assert self.buffer
        self.buffer.block(number)[:] = rows

    @property
    def _episode_fields(self) -> dict[str, float] | None:
        return asdict(self.episodes) if self.episodes else None

    @_episode_fields.setter
    def _episode_fields(self, values: dict[str, Any] | None) -> None:
        each = tuple(EpisodeStats(**own) for own in values["each"]) if values else ()
        self.episodes = replace(EpisodeStats(**values), each=each) if values else None

    def _total(self, values: np.ndarray) -> np.ndarray:
        tensor = torch.from_numpy(values).to(self.device)
        torch.distributed.all_reduce(tensor)
        return tensor.cpu().numpy()


@cache
def _unit_vectors(size: int) -> tuple[torch.Tensor, ...]:
    return torch.eye(size).unbind()


def _as_losses(value: Losses | torch.Tensor) -> Losses:
    losses = value if isinstance(value, Losses) else Losses(value)
    return (
        losses if losses.objectives.dim() else replace(losses, objectives=losses.objectives[None])
    )
