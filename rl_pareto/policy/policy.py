"""A trained policy as plain arrays: it needs neither Ray nor PyTorch, and is stored unpickled."""

import io
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from rl_pareto.envs.actions import best_options, mask_bias
from rl_pareto.envs.costs import budget_inputs
from rl_pareto.policy.graphs import Graph, OnnxGraph

FORMAT_VERSION = 2
"""A policy that version 1 can hold is still written as that."""

Layers = tuple[tuple[np.ndarray, np.ndarray], ...]


def action_scale(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and half-width that map ±1 onto the bounds; unbounded actions keep their units."""
    bounded = np.isfinite(low) & np.isfinite(high) & (high > low)
    start, end = np.where(bounded, low, -1), np.where(bounded, high, 1)
    return np.clip((start + end) / 2, low, high), (end - start) / 2


@dataclass(frozen=True, eq=False)
class Policy:
    """A network on normalised observations, with Gaussian or categorical actions."""

    layers: Layers
    """Each layer's ([in, out] weights, [out] bias), float32; none if there is a `graph`."""
    activation: Literal["relu", "tanh"]
    obs_mean: np.ndarray
    obs_std: np.ndarray
    std: np.ndarray | None = None
    """[A] action noise, where the bounds are ±1. None, like the bounds, for discrete actions."""
    low: np.ndarray | None = None
    high: np.ndarray | None = None
    steps: int = 0
    """How many environment steps it was trained on."""
    greedy: bool = False
    """Take the mean, or the likeliest action, without noise."""
    terms: np.ndarray | None = None
    """[2, F] if the inputs are not the observations themselves but `obs[terms[0]] ** terms[1]`."""
    graph: Graph | None = None
    """In place of the layers, for a torch network."""
    budget_names: tuple[str, ...] = ()
    """The costs of which it must be told the episode's total so far. They end its observation."""
    budget_limits: np.ndarray | None = None
    choices: tuple[int, ...] = ()
    """How many options each choice of a compound or masked action has. They follow the means."""
    mask_start: int | None = None
    """Where in its observation the flags of the allowed options begin."""
    needs_mask: bool = False
    """Whether those come beside the environment's observation, so that `act` must be given them."""

    @cached_property
    def width(self) -> int:
        """The number of its outputs."""
        return self.graph.outputs if self.graph else len(self.layers[-1][1])

    def units(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The centre and half-width of so many values, of which the continuous ones come first."""
        centre, half_width = np.zeros(size, np.float32), np.ones(size, np.float32)
        if self.low is not None and self.high is not None:
            count = len(self.low)
            centre[:count], half_width[:count] = action_scale(self.low, self.high)
        return centre, half_width

    @property
    def state_size(self) -> int:
        """The size of its memory; 0 unless it is recurrent."""
        return self.graph.state_size if self.graph else 0

    @property
    def flat_weights(self) -> np.ndarray:
        if self.graph:
            return self.graph.params
        return np.concatenate([part.ravel() for layer in self.layers for part in layer])

    def standardised(self, actions: np.ndarray) -> np.ndarray:
        """Actions in the units of training, where the bounds are ±1."""
        if self.std is None:
            return actions
        centre, half_width = self.units(actions.shape[-1])
        return ((actions - centre) / half_width).astype(np.float32)

    def portable(self) -> Self:
        """The same, with nothing in it that needs PyTorch or the user's code."""
        return replace(self, graph=self.graph.portable()) if self.graph else self

    @cached_property
    def obs_size(self) -> int:
        return len(self.obs_mean) if self.terms is None else int(self.terms[0].max()) + 1

    @cached_property
    def folded(self) -> Layers:
        """The layers from raw inputs to logits, or to means in the environment's units."""
        layers = list(self.layers)
        weights, bias = layers[0]
        layers[0] = weights / self.obs_std[:, None], bias - (self.obs_mean / self.obs_std) @ weights
        (weights, bias), (centre, half_width) = layers[-1], self.units(self.width)
        layers[-1] = weights * half_width, bias * half_width + centre
        return tuple((w.astype(np.float32), b.astype(np.float32)) for w, b in layers)

    @cached_property
    def action_std(self) -> np.ndarray | None:
        """[A] action noise in the environment's units."""
        if self.std is None or self.low is None or self.high is None:
            return None
        return (self.std * action_scale(self.low, self.high)[1]).astype(np.float32)

    def outputs(self, obs: np.ndarray) -> np.ndarray:
        """Means or logits, [..., A], for raw flat observations [..., D], with an empty memory."""
        return self.forward(obs)[0]

    def forward(
        self, obs: np.ndarray, state: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same from a [..., H] memory, and the memory that follows."""
        obs = np.asarray(obs, np.float32)
        *batch, size = obs.shape
        if size != self.obs_size:
            raise ValueError(f"This policy takes {self.obs_size} observations, not {size}.")
        inputs = rows = obs.reshape(-1, size)
        if self.terms is not None:
            inputs = self._kernels[0](inputs, self.terms)
        if self.graph:
            shape = len(inputs), self.state_size
            state = np.zeros(shape, np.float32) if state is None else np.asarray(state, np.float32)
            shift, scale, centre, half_width = self.scales
            outputs, state = self.graph((inputs - shift) * scale, state.reshape(shape))
            outputs, state = outputs * half_width + centre, state.reshape(*batch, self.state_size)
        else:
            outputs = self._kernels[1](self._blocks, inputs, self.activation == "relu")[-1]
            state = obs[..., :0]
        if self.mask_start is not None:
            masks = rows[:, self.mask_start : self.mask_start + sum(self.choices)]
            outputs += mask_bias(masks, self.choices, self.width - masks.shape[1])
        return outputs.reshape(*batch, self.width), state

    @cached_property
    def scales(self) -> tuple[np.ndarray, ...]:
        """The shift and scale of a graph's inputs, then of its outputs."""
        units = self.units(self.width)
        return tuple(np.asarray(v, np.float32) for v in (self.obs_mean, 1 / self.obs_std, *units))

    @cached_property
    def _blocks(self) -> Layers:
        return tuple((weights[None], bias) for weights, bias in self.folded)

    @cached_property
    def _kernels(self) -> tuple[Any, Any]:
        """Loaded on first use: `status` need not wait for numba."""
        from rl_pareto.maths.powers import column_powers
        from rl_pareto.networks.compiled.forward import layer_outputs

        return column_powers, layer_outputs

    def sample(
        self, obs: np.ndarray, state: np.ndarray | None, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw actions, not yet clipped to their bounds; and the memory that follows."""
        outputs, state = self.forward(obs, state)
        count = 0 if self.action_std is None else len(self.action_std)
        means, logits = outputs[..., :count], outputs[..., count:]
        if self.action_std is not None and not self.greedy:
            means = means + self.action_std * rng.standard_normal(means.shape, np.float32)
        if count == self.width:
            return means, state
        logits = logits if self.greedy else logits + rng.gumbel(size=logits.shape)
        if not count and len(self.choices) <= 1:
            return logits.argmax(-1), state
        chosen = best_options(logits, self.choices)
        return np.concatenate([means, chosen], -1, dtype=np.float32) if count else chosen, state

    def clip(self, actions: np.ndarray) -> np.ndarray:
        if self._bounds is None:
            return actions
        return np.minimum(np.maximum(actions, self._bounds[0]), self._bounds[1])

    @cached_property
    def _bounds(self) -> np.ndarray | None:
        if self.low is None or self.high is None:
            return None
        wide = np.full(len(self.choices), np.inf, np.float32)
        return np.array([np.r_[self.low, -wide], np.r_[self.high, wide]])

    def act(
        self,
        obs: np.ndarray,
        rng: np.random.Generator | None = None,
        spent: Any = None,
        mask: Any = None,
    ) -> np.ndarray:
        """The action for one observation, or for a batch, with the noise it was tested with.

        A recurrent policy remembers from call to call: `reset` it when an episode begins.

        Args:
            spent: for a policy with `budget_names`, each one's total so far in this episode.
            mask: for a policy that `needs_mask`, a flag for each option that is allowed.
        """
        if (mask is None) == self.needs_mask:
            raise ValueError(f"This policy {'needs a' if self.needs_mask else 'takes no'} `mask`.")
        if mask is not None:
            obs = np.concatenate([obs, np.reshape(mask, (*np.shape(obs)[:-1], -1))], axis=-1)
        if not np.isfinite(obs).all():
            raise ValueError("An observation is not finite, so no action can be trusted.")
        if (spent is None) != (self.budget_limits is None):
            wanted = ", ".join(self.budget_names) or "no cost"
            raise ValueError(f"`spent` is this episode's total so far of: {wanted}.")
        if self.budget_limits is not None:
            totals = np.reshape(spent, (*np.shape(obs)[:-1], len(self.budget_limits)))
            obs = np.concatenate([obs, budget_inputs(totals, self.budget_limits)], axis=-1)
        actions, vars(self)["_state"] = self.sample(obs, vars(self).get("_state"), rng or self._rng)
        return self.clip(actions)

    def reset(self, which: np.ndarray | None = None) -> None:
        """Clear the memory that `act` keeps, or the rows of it that a boolean mask marks."""
        if which is None:
            vars(self).pop("_state", None)
        elif "_state" in vars(self):
            vars(self)["_state"][which] = 0

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng()

    def with_noise(self, std: float) -> Self:
        """The same policy with another action noise; 0 for none."""
        if std == 0:
            return replace(self, greedy=True)
        if self.std is None:
            raise ValueError("A policy with discrete actions has its own noise, or none (0).")
        return replace(self, std=np.full_like(self.std, std), greedy=False)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays: dict[str, Any] = {"format_version": 1, "depth": len(self.layers)}
        if graph := self.graph and self.graph.portable():
            arrays |= {
                "format_version": FORMAT_VERSION,
                "onnx": np.frombuffer(graph.model, np.uint8),
            }
            arrays |= {name: getattr(graph, name) for name in ("params", "outputs", "state_size")}
        for index, (weights, bias) in enumerate(self.layers):
            arrays |= {f"weights_{index}": weights, f"bias_{index}": bias}
        newer = {name: getattr(self, name) for name in (*_TUPLES, "mask_start", "needs_mask")}
        if self.budget_names or self.choices:
            arrays |= {"format_version": FORMAT_VERSION} | newer
        arrays |= {name: getattr(self, name) for name in _ARRAYS + _SCALARS}
        return {name: np.asarray(value) for name, value in arrays.items() if value is not None}

    @classmethod
    def from_arrays(cls, arrays: Any) -> Self:
        if arrays["format_version"] > FORMAT_VERSION:
            raise ValueError("This policy was saved by a newer rl_pareto: upgrade to open it.")
        layers = tuple(
            (arrays[f"weights_{i}"], arrays[f"bias_{i}"]) for i in range(arrays["depth"])
        )
        fields = {name: arrays[name] for name in _ARRAYS if name in arrays}
        fields |= {name: tuple(arrays[name].tolist()) for name in _TUPLES if name in arrays}
        fields |= {k: arrays[k].item() for k in ("mask_start", "needs_mask") if k in arrays}
        if "onnx" in arrays:
            sizes = int(arrays["outputs"]), int(arrays["state_size"])
            fields["graph"] = OnnxGraph(arrays["onnx"].tobytes(), arrays["params"], *sizes)
        return cls(layers, **fields, **{name: arrays[name].item() for name in _SCALARS})

    def to_bytes(self) -> bytes:
        """The contents of a `.npz` file."""
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **self.to_arrays())
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls.from_arrays(np.load(io.BytesIO(data), allow_pickle=False))


_ARRAYS = ("obs_mean", "obs_std", "std", "low", "high", "terms", "budget_limits")
_TUPLES = ("budget_names", "choices")
_SCALARS = ("activation", "steps", "greedy")
