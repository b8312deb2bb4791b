"""A user's `torch.nn.Module`, whatever its shapes, as one step on flat inputs and a flat state."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from rl_pareto import settings

_PROBES = 3, 5  # Batch sizes, by which the batch's axis in each part of the state is found.


class Stepper(nn.Module):
    """From [B, F] inputs and a [B, H] state to [B, out] outputs and the next state.

    Args:
        make: takes `inputs`, a number or an image's shape, and `outputs`.
        shape: of the observation. Any further inputs scale and shift an image network's outputs.
    """

    def __init__(
        self,
        make: Callable[[Any, int], nn.Module],
        shape: tuple[int, ...],
        width: int,
        outputs: int,
    ) -> None:
        super().__init__()
        self.shape, self.width, self.outputs = shape if len(shape) > 1 else (width,), width, outputs
        self.net = make(shape if len(shape) > 1 else width, outputs).eval()
        self.size, self.name = math.prod(self.shape), type(self.net).__name__
        self.film = nn.Linear(width - self.size, 2 * outputs) if width > self.size else None
        parameters = settings.parameters(self.net.forward)
        self.is_recurrent = len(parameters) > 1
        self.parts: list[tuple[int, torch.Size]] = []
        self.is_tuple = False
        with torch.no_grad():
            results = [self._probe(rows) for rows in _PROBES]
        if self.is_recurrent:
            self.is_tuple = not isinstance(results[0], Tensor)
            for small, large in zip(*map(self._listed, results), strict=True):
                axis = [a != b for a, b in zip(small.shape, large.shape, strict=True)].index(True)
                self.parts.append((axis, small.movedim(axis, 0).shape[1:]))
        self.state_size = sum(shape.numel() for _, shape in self.parts)

    def _probe(self, rows: int) -> Any:
        """Check the outputs' shape, and return the state if there is one."""
        inputs, size = torch.zeros(rows, *self.shape), getattr(self.net, "state_size", None)
        if not self.is_recurrent:
            outputs, state = self.net(inputs), None
        elif isinstance(result := self.net(inputs, size and torch.zeros(rows, size)), tuple):
            outputs, state = result
        else:
            raise ValueError(
                f"{self.name}.forward takes a state, so it must return (outputs, state)."
            )
        if getattr(outputs, "shape", None) != (rows, self.outputs):
            got = list(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
            raise ValueError(
                f"{self.name} must map inputs of {list(inputs.shape)} to outputs of "
                f"{[rows, self.outputs]}, not {got}."
            )
        return state

    def _listed(self, state: Any) -> list[Tensor]:
        return list(state) if self.is_tuple else [state]

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        own = inputs[:, : self.size].reshape(-1, *self.shape) if len(self.shape) > 1 else inputs
        if self.is_recurrent:
            pieces = state.split([shape.numel() for _, shape in self.parts], 1)
            parts = [
                piece.reshape(-1, *shape).movedim(0, axis).contiguous()
                for piece, (axis, shape) in zip(pieces, self.parts, strict=True)
            ]
            outputs, after = self.net(own, tuple(parts) if self.is_tuple else parts[0])
            moved = zip(self._listed(after), self.parts, strict=True)
            state = torch.cat([part.movedim(axis, 0).flatten(1) for part, (axis, _) in moved], 1)
        else:
            outputs = self.net(own)
        if self.film is not None:
            scale, shift = self.film(inputs[:, self.size :]).chunk(2, 1)
            outputs = outputs * (1 + scale) + shift
        return outputs, state

    def unroll(self, inputs: Tensor, state: Tensor) -> Tensor:
        """[T, B, out] outputs for [T, B, F] inputs."""
        net: Any = self.net
        if hasattr(net, "unroll") and len(self.shape) == 1:
            return net.unroll(inputs, state)
        steps = []
        for step in inputs:
            outputs, state = self(step, state)
            steps.append(outputs)
        return torch.stack(steps)
