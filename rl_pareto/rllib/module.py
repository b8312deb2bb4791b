"""The RLModule: an actor, a reward critic and a cost critic."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from ray.rllib.core.columns import Columns
from ray.rllib.core.distribution.torch.torch_distribution import TorchCategorical, TorchDiagGaussian
from ray.rllib.core.rl_module.torch import TorchRLModule

from rl_pareto.learning.model import Model
from rl_pareto.results.policy import Policy
from rl_pareto.settings import Settings


class ActorAndCritics(TorchRLModule):
    """Its tensors share their memory with the arrays that the learner updates."""

    model_config: Any
    observation_space: Any
    action_space: Any

    def setup(self) -> None:
        self.settings = Settings(**self.model_config["settings"])
        (obs_size,) = self.observation_space.shape
        task = self.model_config["point_task"]
        rng = np.random.default_rng(self.model_config["seed"])
        self.model = model = Model(obs_size, self.action_space, self.settings, rng, task)
        self.actor = _shared(model.actor.network.params)
        self.critics = torch.nn.ParameterList(_shared(n.params) for n in model.critics.networks)
        self.value_mean, self.value_std = _shared(model.critics.mean), _shared(model.critics.std)
        self.obs_mean, self.obs_std = _shared(model.normaliser.mean), _shared(model.normaliser.std)
        continuous = isinstance(self.action_space, Box)
        self.action_dist_cls = TorchDiagGaussian if continuous else TorchCategorical

    def policy(self, steps: int = 0) -> Policy:
        """A copy of the actor that needs neither Ray nor PyTorch."""
        actor, normaliser = self.model.actor, self.model.normaliser
        layers = tuple(actor.network.split(actor.network.params.copy()))
        mean, std = normaliser.mean.copy(), normaliser.std.copy()
        policy = Policy(
            layers, self.settings.activation, mean, std, steps=steps, terms=self.model.terms
        )
        if isinstance(space := self.action_space, Box):
            return replace(policy, std=np.exp(actor.log_std), low=space.low, high=space.high)
        return policy

    def start_from(self, policy: Policy) -> None:
        """Take over a policy's actor and normaliser."""
        own, actor = self.policy(), self.model.actor
        if _describe(policy) != _describe(own):
            raise ValueError(
                f"The policy to start from has {_describe(policy)}; "
                f"this trial needs {_describe(own)}."
            )
        if not np.array_equal(policy.terms, own.terms):  # type: ignore[arg-type]
            raise ValueError(
                "The policy to start from reads other lidars, or other powers of them."
            )
        for mine, theirs in zip(actor.network.layers, policy.layers, strict=True):
            mine[0][:], mine[1][:] = theirs
        if policy.std is not None and self.settings.learn_std:
            actor.log_std[:] = np.log(policy.std)
        if not np.allclose(
            actor.network.project(actor.network.params), actor.network.params, atol=1e-4
        ):
            raise ValueError("The policy to start from is not symmetric: set `symmetry: false`.")
        self.model.normaliser.hold(policy.obs_mean, policy.obs_std)

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        """The action distribution for raw observations, in the environment's units."""
        policy = self.policy()
        inputs = policy.outputs(np.asarray(batch[Columns.OBS]))
        if policy.action_std is not None:
            log_std = np.broadcast_to(np.log(policy.action_std), inputs.shape)
            inputs = np.concatenate([inputs, log_std], axis=-1)
        return {Columns.ACTION_DIST_INPUTS: torch.from_numpy(inputs)}


def _shared(array: np.ndarray) -> torch.nn.Parameter:
    return torch.nn.Parameter(torch.from_numpy(array), requires_grad=False)


def _describe(policy: Policy) -> str:
    sizes = [policy.obs_size, *(len(bias) for _, bias in policy.layers)]
    kind = "discrete" if policy.std is None else "continuous"
    return f"{policy.activation} layers of {sizes} and {kind} actions"
