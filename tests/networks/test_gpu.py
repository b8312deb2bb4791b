"""A torch network gives on a GPU what it gives on the CPU. These need no Ray."""

import numpy as np
import pytest
import torch
from own_parts import Conv, Lstm, Twin

from rl_pareto.networks.gru import GRU
from rl_pareto.networks.stepper import Stepper
from rl_pareto.networks.torch_network import TorchNetwork
from rl_pareto.policy.graphs import TorchGraph

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def results(kind, shape, device):
    torch.manual_seed(0)
    rng, width = np.random.default_rng(0), int(np.prod(shape))
    network = TorchNetwork(Stepper(kind, shape, width, 3), extra=2, device=device)
    inputs = rng.standard_normal((12, width + network.state_size), np.float32)
    if network.state_size:
        inputs = np.c_[inputs, np.arange(12) // 4, np.arange(12) % 4].astype(np.float32)
    slope = rng.standard_normal((12, 3), np.float32)
    found = []
    for _ in range(2):  # The second pass must see the step that was taken on the host.
        found += [network(inputs), network.forward(inputs), gradient := network.backward(slope)]
        found.append(network.tangent(gradient))
        if not network.state_size:
            found.append(network.input_slopes(slope, np.eye(2, width, dtype=np.float32)))
        network.params -= 0.01 * gradient
    graph = TorchGraph(network.acting_copy, network.params[:-2], 3, network.state_size).portable()
    return [*found, graph(inputs[:, :width], np.zeros((12, network.state_size), np.float32))[0]]


@pytest.mark.parametrize(
    ("kind", "shape"), [(Twin, (5,)), (GRU, (5,)), (Lstm, (5,)), (Conv, (1, 8, 8))]
)
def test_passes_derivatives_and_the_saved_policy_agree_with_the_cpu(kind, shape):
    for ours, expected in zip(
        results(kind, shape, "cuda"), results(kind, shape, "cpu"), strict=True
    ):
        np.testing.assert_allclose(ours, expected, atol=3e-3 * abs(expected).max())
