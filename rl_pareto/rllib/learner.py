"""The Learner: it runs a method's combiner and step rule on its RLModule."""

from typing import Any, cast

import numpy as np
import torch
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.learner.torch.torch_learner import TorchLearner

from rl_pareto.algorithms import method
from rl_pareto.learning.batch import Team
from rl_pareto.learning.combiner import EpisodeStats
from rl_pareto.learning.step_rules import ClippedAdam, TrustRegion
from rl_pareto.learning.trainer import Trainer
from rl_pareto.rllib.module import ActorAndCritics


class ConstrainedLearner(TorchLearner):
    config: Any

    def build(self) -> None:
        super().build()
        chosen, settings = method(self.config.method), self.config.settings
        self.networks = cast(ActorAndCritics, self.module[DEFAULT_MODULE_ID])
        many = self.config.num_learners > 1
        self.trainer = Trainer(
            self.networks.model,
            chosen.combiner(settings),
            TrustRegion() if chosen.step_rule == "trust-region" else ClippedAdam(),
            np.random.default_rng(self.config.stream("learner")),
            settings,
            Team(torch.distributed.get_rank(), self.config.num_learners, _total)
            if many
            else Team(),
        )

    def update(  # type: ignore[override]
        self,
        *,
        training_data: Any,
        progress: float,
        steps: int,
        episode_stats: EpisodeStats | None,
        **kwargs: Any,
    ) -> dict[str, Any]:
        if episode_stats:
            self.trainer.combiner.observe(episode_stats)
        return {
            "diagnostics": self.trainer.update(training_data.batch, progress),
            "policy": self.networks.policy(steps),
        }

    def compute_loss_for_module(self, **kwargs: Any) -> Any:
        raise TypeError("There is no single loss: `Actor.gradients` keeps the objectives apart.")

    def configure_optimizers(self) -> None:
        """The step rule and the critics hold their own."""

    def _make_modules_ddp_if_necessary(self) -> None:
        """DDP would average one summed gradient; `Team` averages each objective's."""


def _total(values: np.ndarray) -> np.ndarray:
    torch.distributed.all_reduce(torch.from_numpy(values))
    return values
