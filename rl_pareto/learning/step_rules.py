"""How far to move the actor along the combiner's direction, in which metric, and on which data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from rl_pareto.learning.actor import Actor
from rl_pareto.learning.adam import Adam, require_finite
from rl_pareto.learning.advantages import AdvantageSettings, Estimates, estimate
from rl_pareto.learning.batch import Batch, Rollout, Shard
from rl_pareto.learning.buffer import ReplayBuffer
from rl_pareto.learning.combiner import Combiner, EpisodeStats
from rl_pareto.learning.critics import StateValueSettings
from rl_pareto.learning.losses import ClippedSurrogate, Loss
from rl_pareto.learning.model import Model
from rl_pareto.maths.krylov import conjugate_gradient, largest_eigenvalue
from rl_pareto.settings import TRANSIENT, Settings, setting

_BACKTRACK = 0.8


@dataclass
class Update:
    """What a step rule works with, for one rollout."""

    actor: Actor
    combiner: Combiner
    batch: Batch
    weights: np.ndarray | None
    """The combiner's, if it needed no gradients: the batch's advantages are then mixed already."""
    decay: float
    """The share of the step size that is left."""
    shard: Shard
    rng: np.random.Generator
    descend: Callable[[Batch], None]
    """The Learner's hooks: the losses, their gradients, the rule's `direction`, and its `apply`."""
    evaluate: Callable[[Batch], np.ndarray]
    """[K] the objectives' losses as the actor now stands, the shared one with the return's."""
    stats: list[dict[str, float]] = field(default_factory=list)


@dataclass
class StepRule:
    settings: Settings = field(metadata=TRANSIENT, repr=False)

    loss: ClassVar[type[Loss]] = Loss
    """The one that goes with it, unless a method names another."""
    needs: ClassVar[tuple[type, ...]] = AdvantageSettings, StateValueSettings
    """What declares the settings of its critics and its data."""
    saves_attributes: ClassVar[bool] = True

    @classmethod
    def defaults(cls, engine: str, steps: int) -> dict[str, Any]:
        """Where they differ from the engine's, for this budget."""
        return {}

    def attach(self, model: Model) -> ReplayBuffer | None:
        """Called once. A buffer that it returns goes in checkpoints."""
        return None

    def estimates(
        self,
        model: Model,
        rollout: Rollout,
        episodes: EpisodeStats | None,
        rng: np.random.Generator,
    ) -> Iterator[Estimates]:
        """What to learn from, given a new rollout. The actor and the critics learn after each."""
        yield estimate(model, rollout, episodes)

    def step(self, update: Update) -> None:
        """Call `update.descend` on each batch to learn from."""
        raise NotImplementedError

    def direction(self, update: Update, gradients: np.ndarray, shared: np.ndarray) -> np.ndarray:
        """The [P] vector to move against, from [K, P] gradients and the [0 or 1, P] shared one."""
        raise NotImplementedError

    def apply(self, update: Update, direction: np.ndarray) -> None:
        raise NotImplementedError


def _balance(weights: np.ndarray, gram: np.ndarray) -> dict[str, float]:
    total = np.abs(weights).sum()
    stats = {"reward_weight": weights[0] / total if total else np.nan}
    if len(gram) == 2:
        lengths = (gram[0, 0] * gram[1, 1]) ** 0.5
        stats["cosine"] = gram[0, 1] / lengths if lengths else np.nan
    return stats


@dataclass
class AdamStep(StepRule):
    """Adam, with the weights solved anew at each step."""

    lr: float = setting(2e-3, "The actor's Adam step size.", gt=0)
    std_lr_factor: float = setting(0.35, "That of the action noise's logarithm, over `lr`.", gt=0)
    unit_step: bool = setting(True, "Scale the combined gradient to unit length before Adam.")
    adam: Adam = field(default_factory=Adam)

    def direction(self, update: Update, gradients: np.ndarray, shared: np.ndarray) -> np.ndarray:
        gram = np.array([[float(a @ b) for b in gradients] for a in gradients])
        require_finite(gram)
        if len(gradients) > 1:
            weights = np.asarray(update.combiner.weights(gram))
            update.stats.append(_balance(weights, gram))
        else:
            weights = np.ones(1)
            update.stats.append({} if update.weights is None else _balance(update.weights, gram))
        direction = weights.astype(np.float32) @ gradients
        if len(shared):
            direction += np.float32(np.abs(weights).sum() or 1) * shared[0]
        length = float(np.sqrt(direction @ direction))
        return direction / length if self.unit_step and length else direction

    def apply(self, update: Update, direction: np.ndarray) -> None:
        if direction.any():
            params, log_std = update.actor.network.params, update.actor.log_std
            before = log_std.copy()
            self.adam.descend(params, direction, self.lr * update.decay, self.settings.grad_clip)
            log_std += (self.std_lr_factor - 1) * (log_std - before)


@dataclass
class AdamPasses(AdamStep):
    """Minibatch passes over each rollout."""

    num_epochs: int = setting(2, "The actor's passes over each rollout.", ge=1, le=1000)
    stop_kl: float = setting(0.0, "End the passes at this KL divergence; 0 for never.", ge=0)

    loss = ClippedSurrogate

    def step(self, update: Update) -> None:
        self.passes(update, update.batch)

    def passes(self, update: Update, batch: Batch) -> None:
        size, clip = self.settings.minibatch_size, self.settings.get("clip_param")
        for rows, count in update.shard.minibatches(
            batch.groups, size, self.num_epochs, update.rng
        ):
            minibatch = batch.take(rows, count)
            before = update.actor.network.params.copy() if self.stop_kl else None
            update.descend(minibatch)
            kl, clipped = update.shard.total(minibatch.drift(clip or np.inf)) / count
            update.stats.append({"kl": kl} | ({"clip_fraction": clipped} if clip else {}))
            if 0 < self.stop_kl < kl:
                update.actor.network.params[:] = before
                break


@dataclass
class TrustRegion(StepRule):
    """One natural-gradient step, shortened until the KL bound and the combiner allow it."""

    max_kl: float = setting(0.01, "The trust region's size.", gt=0)
    kl_over_actions: Literal["sum", "mean"] = setting(
        "sum", "Whether `max_kl` bounds the sum or the mean over continuous actions."
    )
    cg_iterations: int = setting(10, "Conjugate gradient iterations.", ge=1, le=10_000)
    cg_damping: float = setting(0.1, "Added to the Fisher matrix's diagonal.", gt=0)
    cg_error_bound: bool = setting(False, "Log a bound on conjugate gradient's error, at a cost.")
    fisher_samples: int = setting(2000, "Steps on which the Fisher matrix is estimated.", ge=1)
    line_search_steps: int = setting(10, "Step lengths tried, each 0.8 of the last.", ge=1, le=200)
    weights: np.ndarray = field(default_factory=lambda: np.ones(1), metadata=TRANSIENT)

    @classmethod
    def defaults(cls, engine: str, steps: int) -> dict[str, Any]:
        """It takes one step a rollout, and needs more samples for it."""
        larger = {"rollout_fragment_length": 250, "rollouts_per_iteration": 2}
        return larger if engine == "fast" else {}

    def step(self, update: Update) -> None:
        update.descend(
            update.batch.take(update.shard.share(update.batch.groups), len(update.batch))
        )

    def _radius(self, update: Update) -> float:
        actions = max(update.actor.log_std.size, 1) if self.kl_over_actions == "mean" else 1
        return self.max_kl * update.decay * actions

    def direction(self, update: Update, gradients: np.ndarray, shared: np.ndarray) -> np.ndarray:
        if len(shared):
            gradients[0] += shared[0]  # In a cost's gradient, it would blur the constraint.
        require_finite(gradients)
        natural, gram = self._solve(update, gradients)
        if len(gradients) > 1:
            self.weights = np.asarray(update.combiner.trust_weights(gram, self._radius(update)))
        else:
            scale = np.sqrt(2 * self._radius(update) / gram[0, 0] if gram[0, 0] > 0 else 0.0)
            self.weights = np.array([scale])
        if len(shown := self.weights if update.weights is None else update.weights) > 1:
            update.stats.append(_balance(shown, gram))
        require_finite(step := self.weights @ natural)
        return step

    def _solve(self, update: Update, gradients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The [K, P] natural gradients, and their Gram matrix."""
        batch, shard = update.batch, update.shard
        rows, count = shard.sample(batch.groups, self.fisher_samples, update.rng)
        fisher = update.actor.fisher(batch.take(rows, count))

        def product(direction: np.ndarray) -> np.ndarray:
            return shard.total(fisher(direction)) / count + self.cg_damping * direction

        natural = np.array([conjugate_gradient(product, g, self.cg_iterations) for g in gradients])
        images = np.array([product(direction) for direction in natural])
        gram = natural @ images.T  # Unlike gᵀH⁻¹g, this stays a Gram matrix when CG stops early.
        stats = {}
        if self.cg_error_bound:  # The damping is the least eigenvalue of a singular Fisher matrix.
            condition = largest_eigenvalue(product, gradients[0]) / self.cg_damping
        for suffix, gradient, image in zip(("", "_cost"), gradients, images, strict=False):
            residual = float(np.linalg.norm(gradient - image) / (np.linalg.norm(gradient) or 1))
            stats[f"cg_residual{suffix}"] = residual
            if self.cg_error_bound:
                stats[f"cg_error_bound{suffix}"] = condition * residual
        update.stats.append(stats)
        return natural, (gram + gram.T) / 2

    def apply(self, update: Update, direction: np.ndarray) -> None:
        """The line search."""
        actor, batch, params = update.actor, update.batch, update.actor.network.params
        start, before = params.copy(), update.evaluate(batch)
        for tries in range(self.line_search_steps):
            params[:] = start - _BACKTRACK**tries * direction
            gains = before - update.evaluate(batch)
            kl = float(batch.old_policy.kl(actor.policy(batch)).mean())
            is_better = (
                update.combiner.accepts(gains, self.weights) if gains[1:].size else gains >= 0
            )
            if kl <= self._radius(update) and is_better:
                return update.stats.append({"kl": kl, "accepted_step": _BACKTRACK**tries})
        params[:] = start
        update.stats.append({"kl": 0.0, "accepted_step": 0.0})
