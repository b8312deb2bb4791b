"""Any `torch.nn.Module` as a `Network`."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_pareto.networks.stepper import Stepper

_ROWS = 2048  # At a time, where nothing is kept.


class TorchNetwork:
    """The module stays in `eval` mode: a ratio of probabilities needs both to be repeatable.

    A recurrent network's input rows end with three things: the state before that step, the number
    of the sequence that it belongs to, and its place in that sequence. Rows may come in any order,
    so long as each sequence comes whole.
    """

    def __init__(self, stepper: Stepper, extra: int = 0, device: Any = "cpu") -> None:
        self.stepper, self.device, self.state_size = stepper.to(device), device, stepper.state_size
        self.weights = [weight for weight in stepper.parameters() if weight.requires_grad]
        if not self.weights or any(weight.dtype != torch.float32 for weight in self.weights):
            raise ValueError(f"{stepper.name} must have trainable parameters, all float32.")
        self._sizes = [weight.numel() for weight in self.weights]
        self._size = sum(self._sizes)
        self.params = np.zeros(self._size + extra, np.float32)
        self.extra = self.params[self._size :]
        self._host = torch.from_numpy(self.params[: self._size])
        self._host[:] = torch.nn.utils.parameters_to_vector(self.weights).detach()
        self._flat = self._host.to(device)  # On the CPU, the same memory.
        torch.nn.utils.vector_to_parameters(self._flat, self.weights)

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        return inputs

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        parts = [inputs] if self.state_size else np.array_split(inputs, len(inputs) // _ROWS + 1)
        with torch.no_grad():
            return torch.cat([self._run(part) for part in parts]).cpu().numpy()

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._inputs, self._outputs = inputs, self._run(inputs)
        vars(self).pop("_transpose", None)
        return self._outputs.detach().cpu().numpy()

    def backward(self, slope: np.ndarray) -> np.ndarray:
        gradient = self._pull(torch.from_numpy(slope).to(self.device)).cpu().numpy()
        return np.concatenate([gradient, np.zeros_like(self.extra)])

    def input_slopes(self, slope: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """In a pass of its own: tracking the inputs in `forward` would slow every other use."""
        rows = torch.from_numpy(self._inputs).to(self.device).requires_grad_()
        outputs, slopes = self.stepper(rows, rows[:, :0])[0], torch.from_numpy(slope)
        found = torch.autograd.grad(outputs, rows, slopes.to(self.device))[0]
        return found.cpu().numpy() @ directions.T

    def tangent(self, direction: np.ndarray) -> np.ndarray:
        """Jᵀu is linear in u, so its own gradient gives J, for any module with two derivatives."""
        slope, gradient = self._transpose
        along = torch.from_numpy(direction[: self._size]).to(self.device)
        return torch.autograd.grad(gradient, slope, along, retain_graph=True)[0].cpu().numpy()

    @cached_property
    def _transpose(self) -> tuple[Tensor, Tensor]:
        slope = torch.zeros_like(self._outputs, requires_grad=True)
        return slope, self._pull(slope, create_graph=True)

    def _pull(self, slope: Tensor, create_graph: bool = False) -> Tensor:
        parts = torch.autograd.grad(
            self._outputs, self.weights, slope, True, create_graph, materialize_grads=True
        )
        return torch.cat([part.reshape(-1) for part in parts])

    def _run(self, inputs: np.ndarray) -> Tensor:
        if self._flat is not self._host:
            self._flat.copy_(self._host)
        if not len(inputs):
            return torch.empty(0, self.stepper.outputs, device=self.device)
        rows = torch.from_numpy(inputs).to(self.device)
        if not self.state_size:
            return self.stepper(rows, rows[:, :0])[0]
        features, states = rows[:, : -2 - self.state_size], rows[:, -2 - self.state_size : -2]
        column, place = rows[:, -2].unique(return_inverse=True)[1], rows[:, -1].long()
        padded = rows.new_zeros(int(place.max()) + 1, int(column.max()) + 1, features.shape[1])
        padded[place, column] = features
        first = rows.new_zeros(padded.shape[1], self.state_size)
        first[column[place == 0]] = states[place == 0]
        with torch.backends.cudnn.flags(enabled=False):  # Its RNNs have no gradient in `eval`.
            return self.stepper.unroll(padded, first)[place, column]

    @cached_property
    def acting_copy(self) -> Stepper:
        """On the CPU, for the policies that this network leaves behind to share."""
        return copy.deepcopy(self.stepper).cpu()
