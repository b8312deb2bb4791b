"""The RLModule: an actor, a reward critic and a cost critic."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from ray.rllib.core.columns import Columns
from ray.rllib.core.distribution.torch.torch_distribution import TorchCategorical, TorchDiagGaussian
from ray.rllib.core.rl_module.torch import TorchRLModule

from rl_pareto.constraints import Limits
from rl_pareto.envs.actions import FlatActions
from rl_pareto.envs.registry import priors_for
from rl_pareto.learning.model import Model
from rl_pareto.networks.compiled.perceptron import Perceptron
from rl_pareto.policy.graphs import TorchGraph
from rl_pareto.policy.policy import Policy
from rl_pareto.settings import Settings
from rl_pareto.store.migrations import ADDED_SETTINGS


class ActorAndCritics(TorchRLModule):
    """Its tensors share their memory with the arrays that the learner updates."""

    model_config: Any
    observation_space: Any
    action_space: Any

    def setup(self, device: Any = "cpu") -> None:
        self.settings = s = Settings(**ADDED_SETTINGS | self.model_config["settings"])
        priors = priors_for(self.model_config["point_task"], s)
        rng = np.random.default_rng(self.model_config["seed"])
        spaces = self.observation_space.shape, self.action_space
        limits = Limits.of(self.model_config.get("cost_limit", 0))
        self.budgets = limits.budgets
        self.model = model = Model(*spaces, s, rng, priors, device, len(limits), len(self.budgets))
        self.actor = model.actor.parameter
        self.critics = torch.nn.ParameterList(_shared(n.params) for n in model.critics.networks)
        self.value_mean, self.value_std = _shared(model.critics.mean), _shared(model.critics.std)
        self.obs_mean, self.obs_std = _shared(model.normaliser.mean), _shared(model.normaliser.std)
        noises, choices = model.actor.log_std.size, len(model.choices)
        is_compound = choices + bool(noises) > 1  # RLlib's classes lay those out otherwise.
        self.action_dist_cls = (
            None if is_compound else TorchDiagGaussian if noises else TorchCategorical
        )

    def move_to(self, device: torch.device) -> None:
        """Build the same networks again, with the torch ones on a GPU."""
        if device.type != "cpu":
            self.setup(device)

    def policy(self, steps: int = 0) -> Policy:
        """A copy of the actor as it stands."""
        model, normaliser = self.model, self.model.normaliser
        network: Any = model.actor.network
        params = network.params.copy()
        weights, log_std = np.split(params, [len(params) - len(network.extra)])
        own: dict[str, Any] = {"steps": steps, "terms": model.terms}
        if self.budgets:
            own |= {
                "budget_names": tuple(self.budgets),
                "budget_limits": np.array([*self.budgets.values()]),
            }
        if isinstance(network, Perceptron):
            shape = tuple(network.split(params)), self.settings.activation
        else:
            stepper = network.acting_copy
            shape = (), "relu"
            own["graph"] = TorchGraph(stepper, weights, stepper.outputs, stepper.state_size)
        policy = Policy(*shape, normaliser.mean.copy(), normaliser.std.copy(), **own)
        if isinstance(space := self.action_space, FlatActions):
            masks = {"mask_start": space.mask_start, "needs_mask": space.mask_is_added}
            policy = replace(policy, choices=space.choices, **masks)  # type: ignore[arg-type]
        if count := len(log_std):
            return replace(
                policy, std=np.exp(log_std), low=space.low[:count], high=space.high[:count]
            )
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
        network, weights = actor.network, policy.flat_weights
        network.params[: len(weights)] = weights
        if policy.std is not None and self.settings.learn_std:
            actor.log_std[:] = np.log(policy.std)
        if isinstance(network, Perceptron) and not network.is_symmetric():
            raise ValueError("The policy to start from is not symmetric: set `symmetry: false`.")
        self.model.normaliser.hold(policy.obs_mean, policy.obs_std)

    def get_initial_state(self) -> dict[str, np.ndarray]:
        size = self.model.actor.network.state_size
        return {"memory": np.zeros(size, np.float32)} if size else {}

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        """The action distribution for raw observations, in the environment's units."""
        policy, obs = self.policy(), np.asarray(batch[Columns.OBS])
        memory = batch.get(Columns.STATE_IN, {}).get("memory")
        inputs, memory = policy.forward(obs, None if memory is None else np.asarray(memory))
        if policy.action_std is not None:
            log_std = np.broadcast_to(
                np.log(policy.action_std), (*inputs.shape[:-1], len(policy.action_std))
            )
            inputs = np.concatenate([inputs, log_std], axis=-1)
        state = {Columns.STATE_OUT: {"memory": torch.from_numpy(memory)}} if memory.size else {}
        return {Columns.ACTION_DIST_INPUTS: torch.from_numpy(inputs)} | state


def _shared(array: np.ndarray) -> torch.nn.Parameter:
    return torch.nn.Parameter(torch.from_numpy(array), requires_grad=False)


def _describe(policy: Policy) -> str:
    kind = "discrete" if policy.std is None else "continuous"
    if policy.graph:
        return f"a torch network of {len(policy.flat_weights):,} parameters and {kind} actions"
    sizes = [policy.obs_size, *(len(bias) for _, bias in policy.layers)]
    return f"{policy.activation} layers of {sizes} and {kind} actions"
