"""How far to move the actor along the combiner's direction, and in which metric."""

from dataclasses import dataclass, field

import numpy as np

from rl_pareto.learning.actor import Actor
from rl_pareto.learning.adam import Adam, require_finite
from rl_pareto.learning.batch import Batch, Team
from rl_pareto.learning.combiner import Combiner
from rl_pareto.learning.network import CHUNK
from rl_pareto.maths.krylov import conjugate_gradient, largest_eigenvalue
from rl_pareto.settings import Settings

_BACKTRACK = 0.8


@dataclass(frozen=True)
class Update:
    """What a step rule works on."""

    actor: Actor
    combiner: Combiner
    batch: Batch
    settings: Settings
    decay: float
    team: Team
    rng: np.random.Generator

    def mixed(self) -> tuple[Batch, np.ndarray | None]:
        """The batch; if the weights need no gradients, with advantages mixed, and those weights."""
        if self.combiner.needs_gradients:
            return self.batch, None
        weights = self.combiner.weights(np.eye(2))
        mix = (self.batch.advantages @ weights.astype(np.float32))[:, None]
        return self.batch._replace(advantages=mix), weights

    def gradients(
        self, batch: Batch, rows: np.ndarray, count: int, clip: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """`Actor.gradients` averaged over all learners' rows, before any weight is solved for."""
        gradients, drift = self.actor.gradients(batch.take(rows[:CHUNK]), clip)
        for start in range(CHUNK, len(rows), CHUNK):
            more = self.actor.gradients(batch.take(rows[start : start + CHUNK]), clip)
            gradients += more[0]
            drift += more[1]
        return self.team.total(gradients) / np.float32(count), self.team.total(drift) / count


def _balance(weights: np.ndarray, gram: np.ndarray) -> dict[str, float]:
    total = abs(weights[0]) + abs(weights[1])
    stats = {"reward_weight": weights[0] / total if total else np.nan}
    if len(gram) == 2:
        lengths = (gram[0, 0] * gram[1, 1]) ** 0.5
        stats["cosine"] = gram[0, 1] / lengths if lengths else np.nan
    return stats


@dataclass
class ClippedAdam:
    """Minibatch passes over PPO's clipped surrogates, with the weights solved anew at each step."""

    adam: Adam = field(default_factory=Adam)

    def step(self, update: Update) -> list[dict[str, float]]:
        s, params, log_std = update.settings, update.actor.network.params, update.actor.log_std
        batch, fixed = update.mixed()
        stats = []
        for rows, count in update.team.minibatches(
            len(batch.obs), s.minibatch_size, s.num_epochs, update.rng
        ):
            gradients, (kl, clipped) = update.gradients(batch, rows, count, s.clip_param)
            gram = np.array([[float(a @ b) for b in gradients] for a in gradients])
            require_finite(gram)
            weights = np.asarray(update.combiner.weights(gram)) if fixed is None else fixed
            stats.append(_balance(weights, gram) | {"kl": kl, "clip_fraction": clipped})
            if 0 < s.stop_kl < kl:
                break
            direction = weights.astype(np.float32) @ gradients if fixed is None else gradients[0]
            length = float(np.sqrt(direction @ direction))
            if length:
                direction /= length if s.unit_step else 1
                before = log_std.copy()
                self.adam.ascend(params, direction, s.lr * update.decay, s.grad_clip)
                log_std += (s.std_lr_factor - 1) * (log_std - before)
        return stats


@dataclass
class TrustRegion:
    """One natural-gradient step, shortened until the KL bound and the combiner allow it."""

    def step(self, update: Update) -> list[dict[str, float]]:
        s, actor, team = update.settings, update.actor, update.team
        max_kl = s.max_kl * update.decay
        if s.kl_over_actions == "mean":
            max_kl *= max(actor.log_std.size, 1)
        batch, fixed = update.mixed()
        steps = len(batch.obs)
        gradients, _ = update.gradients(batch, team.share(np.arange(steps)), steps, np.inf)
        require_finite(gradients)
        natural, gram, stats = self._solve(update, gradients)
        if fixed is None:
            weights = update.combiner.trust_weights(gram, max_kl)
            step = weights @ natural
        else:
            weights = fixed
            step = natural[0] * np.sqrt(2 * max_kl / gram[0, 0] if gram[0, 0] > 0 else 0.0)
        require_finite(step)
        return [_balance(weights, gram) | self._search(update, step, weights, max_kl) | stats]

    def _solve(
        self, update: Update, gradients: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, dict[str, float]]:
        """The [K, P] natural gradients, their Gram matrix, and how well they were solved for."""
        s, actor, team, obs = update.settings, update.actor, update.team, update.batch.obs
        rows = update.rng.permutation(len(obs))[: s.fisher_samples]
        trace = actor.network.forward(obs[team.share(rows)])

        def product(direction: np.ndarray) -> np.ndarray:
            fisher = team.total(actor.fisher_product(trace, direction))
            return fisher / len(rows) + s.cg_damping * direction

        natural = np.array([conjugate_gradient(product, g, s.cg_iterations) for g in gradients])
        images = np.array([product(direction) for direction in natural])
        gram = natural @ images.T  # Unlike gᵀH⁻¹g, this stays a Gram matrix when CG stops early.
        stats = {}
        if s.cg_error_bound:  # The damping is the least eigenvalue of a singular Fisher matrix.
            condition = largest_eigenvalue(product, gradients[0]) / s.cg_damping
        for suffix, gradient, image in zip(("", "_cost"), gradients, images, strict=False):
            residual = float(np.linalg.norm(gradient - image) / (np.linalg.norm(gradient) or 1))
            stats[f"cg_residual{suffix}"] = residual
            if s.cg_error_bound:
                stats[f"cg_error_bound{suffix}"] = condition * residual
        return natural, (gram + gram.T) / 2, stats

    def _search(
        self, update: Update, step: np.ndarray, weights: np.ndarray, max_kl: float
    ) -> dict[str, float]:
        actor, batch, params = update.actor, update.batch, update.actor.network.params
        start, old, old_log_std = params.copy(), actor.network(batch.obs), actor.log_std.copy()
        for tries in range(update.settings.line_search_steps):
            params[:] = start + _BACKTRACK**tries * step
            new = actor.network(batch.obs)
            kl = actor.distribution.kl(old, old_log_std, new, actor.log_std)
            if kl <= max_kl:
                change = np.expm1(actor.log_prob(new, batch.actions) - batch.log_prob)
                if update.combiner.accepts(change @ batch.advantages / len(change), weights):
                    return {"kl": kl, "accepted_step": _BACKTRACK**tries}
        params[:] = start
        return {"kl": 0.0, "accepted_step": 0.0}
