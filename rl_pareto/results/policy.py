"""A trained policy as plain arrays: it needs neither Ray nor PyTorch, and is stored unpickled."""

import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

FORMAT_VERSION = 1

Layers = tuple[tuple[np.ndarray, np.ndarray], ...]


def action_scale(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and half-width that map ±1 onto the bounds; unbounded actions keep their units."""
    bounded = np.isfinite(low) & np.isfinite(high) & (high > low)
    start, end = np.where(bounded, low, -1), np.where(bounded, high, 1)
    return np.clip((start + end) / 2, low, high), (end - start) / 2


@dataclass(frozen=True, eq=False)
class Policy:
    """A multilayer perceptron on normalised observations, with Gaussian or categorical actions."""

    layers: Layers
    """Each layer's ([in, out] weights, [out] bias), float32."""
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

    @cached_property
    def obs_size(self) -> int:
        return len(self.obs_mean) if self.terms is None else int(self.terms[0].max()) + 1

    @cached_property
    def folded(self) -> Layers:
        """The layers from raw inputs to logits, or to means in the environment's units."""
        layers = list(self.layers)
        weights, bias = layers[0]
        layers[0] = weights / self.obs_std[:, None], bias - (self.obs_mean / self.obs_std) @ weights
        if self.low is not None and self.high is not None:
            centre, half_width = action_scale(self.low, self.high)
            weights, bias = layers[-1]
            layers[-1] = weights * half_width, bias * half_width + centre
        return tuple((w.astype(np.float32), b.astype(np.float32)) for w, b in layers)

    @cached_property
    def action_std(self) -> np.ndarray | None:
        """[A] action noise in the environment's units."""
        if self.std is None or self.low is None or self.high is None:
            return None
        return (self.std * action_scale(self.low, self.high)[1]).astype(np.float32)

    def outputs(self, obs: np.ndarray) -> np.ndarray:
        """Means or logits, [..., A], for raw flat observations [..., D]."""
        hidden = np.asarray(obs, np.float32)
        *batch, size = hidden.shape
        if size != self.obs_size:
            raise ValueError(f"This policy takes {self.obs_size} observations, not {size}.")
        return self._network(hidden.reshape(-1, size)).reshape(*batch, len(self.layers[-1][1]))

    @cached_property
    def _network(self) -> Callable[[np.ndarray], np.ndarray]:
        from rl_pareto.maths.perceptron import Perceptron  # `status` need not load numba.

        return Perceptron(self.folded, self.activation == "relu", self.terms)

    def sample(self, obs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw actions, not yet clipped to their bounds."""
        outputs = self.outputs(obs)
        if self.action_std is None:
            return (outputs if self.greedy else outputs + rng.gumbel(size=outputs.shape)).argmax(-1)
        if self.greedy:
            return outputs
        return outputs + self.action_std * rng.standard_normal(outputs.shape, np.float32)

    def clip(self, actions: np.ndarray) -> np.ndarray:
        if self.low is None or self.high is None:
            return actions
        return np.minimum(np.maximum(actions, self.low), self.high)

    def act(self, obs: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """The action for one observation, or for a batch, with the noise it was tested with."""
        return self.clip(self.sample(obs, rng or self._rng))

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
        arrays: dict[str, Any] = {"format_version": FORMAT_VERSION, "depth": len(self.layers)}
        for index, (weights, bias) in enumerate(self.layers):
            arrays |= {f"weights_{index}": weights, f"bias_{index}": bias}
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
        return cls(layers, **fields, **{name: arrays[name].item() for name in _SCALARS})

    def to_bytes(self) -> bytes:
        """The contents of a `.npz` file."""
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **self.to_arrays())
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls.from_arrays(np.load(io.BytesIO(data), allow_pickle=False))


_ARRAYS = ("obs_mean", "obs_std", "std", "low", "high", "terms")
_SCALARS = ("activation", "steps", "greedy")
