"""What training asks of a network. Autograd stops at the outputs; the network does the rest."""

from typing import Protocol

import numpy as np


class Network(Protocol):
    params: np.ndarray
    """[P] float32, changed in place by the optimiser. The last few are `extra`."""
    extra: np.ndarray
    """A view of the values that ride along for the owner's use, such as the action noise."""
    state_size: int
    """What it carries from step to step; 0 unless it is recurrent."""

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        """[B, F] inputs in the form that the other methods take, which may be done once."""

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """[B, out] outputs, with nothing kept."""

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        """The same, remembered for `backward` and `tangent`; valid until the next pass."""

    def backward(self, slope: np.ndarray) -> np.ndarray:
        """Jᵀ slope: the [P] gradient of `sum(slope * outputs)`."""

    def input_slopes(self, slope: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """[B, M] the derivatives of each row's `sum(slope * outputs)` along [M, F] inputs."""

    def tangent(self, direction: np.ndarray) -> np.ndarray:
        """J direction: [B, out] the outputs' derivative along a [P] direction."""
