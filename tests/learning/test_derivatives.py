"""The hand-written derivatives and optimiser, against PyTorch's."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from torch.distributions import Categorical, Independent, Normal, kl_divergence

from rl_pareto.envs.navigation.priors import Reflection, mirrors
from rl_pareto.learning.actor import Actor
from rl_pareto.learning.adam import Adam
from rl_pareto.learning.batch import Batch
from rl_pareto.networks.compiled.perceptron import Network
from rl_pareto.settings import Settings

STEPS, OBS = 40, 28


def make(space, activation="relu", hidden=(7, 16), symmetry=None):
    rng = np.random.default_rng(0)
    actor = Actor(OBS, space, Settings(hidden=hidden, activation=activation), rng, symmetry)
    params = actor.network.params
    params += actor.network.project(rng.normal(0, 0.3, params.size).astype(np.float32))
    obs, advantages = (rng.standard_normal((STEPS, n), np.float32) for n in (OBS, 2))
    space.seed(0)
    actions = np.array([space.sample() for _ in obs])
    shift = rng.normal(0, 0.3, STEPS).astype(np.float32)
    log_prob = actor.log_prob(actor.network(actor.network.encode(obs)), actions)
    return actor, Batch(obs, actions, log_prob - shift, advantages), shift


def torch_policy(actor, params, obs):
    hidden, layers = torch.from_numpy(obs), actor.network.split(params)
    for weights, bias in layers[:-1]:
        hidden = (torch.relu if actor.network.relu else torch.tanh)(hidden @ weights + bias)
    outputs, log_std = hidden @ layers[-1][0] + layers[-1][1], actor.network.spare_of(params)
    return (
        Independent(Normal(outputs, log_std.exp()), 1)
        if len(log_std)
        else Categorical(logits=outputs)
    )


every_actor = pytest.mark.parametrize(
    ("space", "activation"),
    [(space, act) for space in (Box(-1, 1, (2,)), Discrete(3)) for act in ("relu", "tanh")],
)


@every_actor
def test_each_objective_gets_the_gradient_of_its_own_clipped_surrogate(space, activation):
    actor, batch, shift = make(space, activation)
    params = torch.tensor(actor.network.params, requires_grad=True)
    log_prob = torch_policy(actor, params, batch.obs).log_prob(torch.from_numpy(batch.actions))
    ratio = (log_prob - log_prob.detach() + torch.from_numpy(shift)).exp()

    gradients, (_, clipped) = actor.gradients(batch, 0.2)

    assert 5 < clipped == ((ratio - 1).abs() > 0.2).sum()
    for gradient, advantage in zip(gradients, torch.from_numpy(batch.advantages).T, strict=True):
        surrogate = torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).sum()
        (expected,) = torch.autograd.grad(surrogate, params, retain_graph=True)
        np.testing.assert_allclose(gradient, expected, atol=1e-5 * float(expected.abs().max()))


@every_actor
def test_kl_and_its_hessian(space, activation):
    actor, batch, _ = make(space, activation)
    start = torch.tensor(actor.network.params)
    direction = torch.randn(len(start), generator=torch.Generator().manual_seed(0))

    def kl(params):
        return kl_divergence(*(torch_policy(actor, p, batch.obs) for p in (start, params))).mean()

    product = actor.fisher_product(actor.network.forward(batch.obs), direction.numpy()) / STEPS
    expected = torch.autograd.functional.hvp(kl, start, direction)[1]
    np.testing.assert_allclose(product, expected, atol=1e-5 * float(expected.abs().max()))

    old = actor.network(batch.obs), actor.log_std.copy()
    actor.network.params += 0.05 * direction.numpy()
    measured = actor.distribution.kl(*old, actor.network(batch.obs), actor.log_std)
    assert measured == pytest.approx(float(kl(start + 0.05 * direction)), rel=1e-3)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("hidden", [(7, 6), (64, 32), (1,)])
def test_tied_weights_learn_from_the_mirrored_batch_too(activation, hidden):
    space, (see, act) = Box(-1, 1, (2,)), mirrors(OBS)
    tied, _, _ = make(space, activation, hidden, (see, act))
    free, batch, _ = make(space, activation, hidden)
    free.network.params[:] = tied.network.params
    batch = batch._replace(log_prob=free.log_prob(free.network(batch.obs), batch.actions))
    mirrored = batch._replace(obs=np.ascontiguousarray(see(batch.obs)), actions=act(batch.actions))
    halves, direction = tied.network.encode(batch.obs), tied.network.params

    def mean_of_both(measure):
        return (measure(batch) + measure(mirrored)) / 2

    def close(ours, expected):
        np.testing.assert_allclose(ours, expected, atol=1e-5 * np.abs(expected).max())

    close(tied.network(halves), free.network(batch.obs))
    close(act(tied.network(halves)), free.network(mirrored.obs))
    close(
        tied.gradients(batch._replace(obs=halves), 0.2)[0],
        mean_of_both(lambda b: free.gradients(b, 0.2)[0]),
    )
    close(
        tied.fisher_product(tied.network.forward(halves), direction),
        mean_of_both(lambda b: free.fisher_product(free.network.forward(b.obs), direction)),
    )


def test_tied_weights_with_outputs_that_the_mirror_keeps():
    rng, sizes, same = np.random.default_rng(0), (OBS, 8, 2), Reflection(np.arange(2), np.ones(2))
    tied = Network(sizes, "relu", rng, mirrors=(mirrors(OBS)[0], same))
    free = Network(sizes, "relu", rng)
    free.params[:] = tied.params
    obs, slope = (rng.standard_normal((STEPS, n), np.float32) for n in (OBS, 2))

    gradient = tied.backward(tied.forward(tied.encode(obs)), slope)

    np.testing.assert_allclose(tied(tied.encode(obs)), free(obs), atol=1e-6)
    expected = tied.project(free.backward(free.forward(obs), slope))
    np.testing.assert_allclose(gradient, expected, atol=1e-5)


def test_adam_and_its_clip():
    rng, params, adam = np.random.default_rng(0), np.zeros(5, np.float32), Adam()
    expected = torch.zeros(5, requires_grad=True)
    reference = torch.optim.Adam([expected], 0.1, maximize=True)
    for gradient in rng.standard_normal((20, 5), np.float32):
        adam.ascend(params, gradient, 0.1, clip=2)
        expected.grad = torch.tensor(gradient)
        torch.nn.utils.clip_grad_norm_(expected, 2)
        reference.step()
    np.testing.assert_allclose(params, expected.detach(), atol=1e-5)
