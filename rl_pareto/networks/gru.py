"""The built-in recurrent network."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn


class GRU(nn.Module):
    """A layer, then a gated memory. The outputs read both, so the present can skip the gates."""

    def __init__(
        self, inputs: int, outputs: int, memory: Annotated[int, Field(ge=1, le=4096)] = 64
    ) -> None:
        super().__init__()
        self.state_size = memory
        self.encoder = nn.Sequential(nn.Linear(inputs, memory), nn.ReLU())
        self.cell = nn.GRUCell(memory, memory)
        last = nn.Linear(memory, outputs)
        self.head = nn.Sequential(nn.Linear(2 * memory, memory), nn.ReLU(), last)
        with torch.no_grad():
            last.weight *= 0.01
            last.bias.zero_()

    takes_flat_inputs = True

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        present = self.encoder(inputs)
        state = self.cell(present, state)
        return self.head(torch.cat([present, state], -1)), state

    def unroll(self, inputs: Tensor, state: Tensor) -> Tensor:
        """[T, B, out] outputs for [T, B, F] inputs, with only the cell taken step by step."""
        present, states = self.encoder(inputs), []
        for step in present:
            states.append(state := self.cell(step, state))
        return self.head(torch.cat([present, torch.stack(states)], -1))
