"""The off-policy step rule: critics of actions learn from a buffer, and the actor climbs them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rl_pareto.envs.defaults import replayed
from rl_pareto.learning.advantages import Estimates
from rl_pareto.learning.batch import Batch, Groups, Rollout, as_tensor
from rl_pareto.learning.buffer import ReplayBuffer, Transitions
from rl_pareto.learning.combiner import EpisodeStats
from rl_pareto.learning.critics import ActionCritics, TwinSettings
from rl_pareto.learning.distributions import Distribution, Gaussian
from rl_pareto.learning.losses import Loss
from rl_pareto.learning.model import Model
from rl_pareto.learning.step_rules import AdamStep, Update
from rl_pareto.settings import TRANSIENT, setting

if TYPE_CHECKING:
    from torch import Tensor

ROUND = 32  # Updates whose targets are worked out together.


@dataclass(eq=False)
class ReplayBatch(Batch):
    """B states from the buffer. Its columns are `obs`, and `noise`: [B, A] standard normal."""

    critics: ActionCritics = field(kw_only=True)
    mix: np.ndarray = field(kw_only=True)
    """[1 + K, objectives] what each objective takes of the reward's value and of each cost's."""

    def action_slopes(self, actions: Tensor) -> Tensor:
        """[objectives, B, A] how each one's value rises with the actions, on a scale of about 1."""
        taken = actions.detach().numpy().clip(-1, 1)
        return as_tensor(self.critics.slopes(self.column("critic_inputs"), taken, self.mix))

    def mixed(self, weights: np.ndarray) -> ReplayBatch:
        return replace(self, mix=self.mix @ weights[:, None])


@dataclass
class Reparameterised(Loss):
    """SAC's: the value of an action drawn as the mean plus noise, differentiated through both."""

    def objectives(self, policy: Distribution, batch: Batch) -> Tensor:
        """The slope at a bound passes the clip, and a spring stops the mean running off with it."""
        assert isinstance(batch, ReplayBatch) and isinstance(policy, Gaussian)
        actions = policy.mean.addcmul(batch.noise, policy.log_std.exp())
        fixed = policy.mean.detach()
        pulls = fixed - fixed.clamp(-1, 1) - batch.action_slopes(actions)
        return pulls.flatten(1) @ actions.flatten() / len(batch)


@dataclass
class Replay(AdamStep):
    replay_size: int = setting(1_000_000, "Steps that the buffer holds.", ge=1000, le=10**8)
    replay_start: int = setting(1000, "Steps in it before learning begins.", ge=1)
    updates_per_step: float = setting(1.0, "Critic updates for each step taken.", gt=0, le=100)
    actor_delay: int = setting(2, "Critic updates for each of the actor's.", ge=1, le=ROUND)
    n_steps: int = setting(2, "Steps of real outcomes in a critic's target.", ge=1, le=100)
    rounds: int = field(default=0, init=False)
    spreads: np.ndarray = field(default_factory=lambda: np.zeros(1))
    """Of each value's slopes, over the whole run: given weights must keep their meaning."""
    buffer: ReplayBuffer = field(init=False, metadata=TRANSIENT)

    loss = Reparameterised
    needs = (TwinSettings,)

    @classmethod
    def defaults(cls, engine: str, steps: int) -> dict[str, Any]:
        return replayed(engine, steps)

    def __post_init__(self) -> None:
        s = self.settings
        rows = s.num_envs_per_env_runner * max(s.num_env_runners, 1) * s.rollout_fragment_length
        if "sequence_length" in s:
            raise ValueError("the buffer holds single steps, so neither network can be recurrent")
        if self.replay_start > self.replay_size:
            raise ValueError("replay_start may be at most replay_size")
        if self.replay_size < 4 * rows:
            raise ValueError(f"replay_size must hold four rollouts, which is {4 * rows:,} steps")

    def attach(self, model: Model) -> ReplayBuffer:
        if len(model.obs_shape) > 1 and self.settings.critic_network != "mlp":
            raise ValueError("An image's network takes no action: set critic_network to mlp.")
        sizes = model.obs_size, model.actor.log_std.size, model.critics.objectives
        self.buffer = ReplayBuffer(self.replay_size, *sizes)
        return self.buffer

    def estimates(
        self,
        model: Model,
        rollout: Rollout,
        episodes: EpisodeStats | None,
        rng: np.random.Generator,
    ) -> Iterator[Estimates]:
        self.buffer.add(rollout, self.settings.gamma, self.n_steps)
        if self.buffer.count < self.replay_start:
            return
        updates = int(rollout.steps * self.updates_per_step + rng.random())
        for done in range(0, updates, ROUND):
            steps = self.buffer.sample(
                min(updates - done, ROUND) * self.settings.minibatch_size, rng
            )
            yield self._estimate(model, steps, episodes.most_odds if episodes else np.inf, rng)

    def _estimate(
        self, model: Model, steps: Transitions, most_odds: float, rng: np.random.Generator
    ) -> Estimates:
        critics: Any = model.critics
        size, (count, width) = self.settings.minibatch_size, steps.actions.shape
        noise = rng.standard_normal((2, count, width), np.float32)
        now = model.inputs(steps.obs, steps.elapsed)
        then = model.inputs(steps.next_obs, steps.next_elapsed)
        drawn = model.actor.network(then.actor) + np.exp(model.actor.log_std) * noise[0]
        ahead = critics.lagging(critics.joined(then.critics, drawn.clip(-1, 1)), count // size)
        targets = steps.outcomes + steps.discounts[:, None] * ahead

        # As with advantages: cost is negated, each has a spread of 1, and one never met is flat.
        signs = np.r_[1, -1.0 * steps.outcomes[:, 1:].any(0)]
        slopes = critics.slopes(now.critics[:size], steps.actions[:size], np.diag(signs))
        self.rounds += 1
        latest = np.sqrt(np.square(slopes, dtype=float).mean((1, 2)))
        self.spreads = self.spreads + (latest - self.spreads) * 2 / (self.rounds + 1)
        columns = {"inputs": now.actor, "critic_inputs": now.critics, "obs": steps.obs}
        batch = ReplayBatch(
            columns | {"noise": noise[1]},
            Groups(count),
            most_odds=most_odds,
            critics=critics,
            mix=np.diag(signs / np.where(self.spreads > 0, self.spreads, 1)),
        )
        inputs = critics.joined(now.critics, steps.actions)
        return Estimates(batch, inputs, targets, critics(inputs[:size]))

    def step(self, update: Update) -> None:
        batch, size = update.batch, self.settings.minibatch_size
        updates = int(len(batch) / size / self.actor_delay + update.rng.random())
        for rows, count in update.shard.minibatches(Groups(updates * size), size, 1, update.rng):
            if count:
                update.descend(batch.take(rows, count))
