"""The compiled perceptron, ratios and Adam, against autograd through the whole policy."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from parts import settings
from torch.distributions import Categorical, Independent, Normal, kl_divergence

from rl_pareto.envs.navigation.priors import reflections
from rl_pareto.learning.actor import Actor
from rl_pareto.learning.adam import Adam
from rl_pareto.learning.batch import Batch, grouped
from rl_pareto.learning.losses import ClippedSurrogate
from rl_pareto.maths.reflection import Reflection
from rl_pareto.networks.compiled.perceptron import Perceptron

STEPS, OBS = 40, 28


def make(space, activation="relu", hidden=(7, 16), symmetry=None):
    rng, noises = np.random.default_rng(0), sum(space.shape)
    sizes = OBS, *hidden, noises or space.n
    network = Perceptron(sizes, activation, rng, extra=noises, reflections=symmetry)
    actor = Actor(network, settings())
    network.params += network.project(rng.normal(0, 0.3, network.params.size).astype(np.float32))
    obs, advantages = (rng.standard_normal((STEPS, n), np.float32) for n in (OBS, 2))
    space.seed(0)
    columns = {"actions": np.array([space.sample() for _ in obs]), "advantages": advantages}
    batch = Batch(columns | {"obs": obs, "inputs": network.encode(obs)}, grouped(STEPS))
    return actor, batch.anchored(actor.policy(batch))


def torch_policy(actor, params, batch):
    hidden, layers = batch.obs, actor.network.split(params)
    for weights, bias in layers[:-1]:
        hidden = (torch.relu if actor.network.relu else torch.tanh)(hidden @ weights + bias)
    outputs, noises = hidden @ layers[-1][0] + layers[-1][1], len(actor.log_std)
    return (
        Independent(Normal(outputs, params[-noises:].exp()), 1)
        if noises
        else Categorical(logits=outputs)
    )


def gradients(actor, batch):
    objectives = ClippedSurrogate(None).objectives(actor.forward(batch), batch)
    return np.array([actor.gradient(objective) for objective in objectives])


def close(ours, expected):
    np.testing.assert_allclose(ours, expected, atol=2e-5 * float(abs(expected).max()))


every_actor = pytest.mark.parametrize(
    ("space", "activation"),
    [(space, act) for space in (Box(-1, 1, (2,)), Discrete(3)) for act in ("relu", "tanh")],
)


@every_actor
def test_each_objective_gets_the_gradient_of_its_own_clipped_surrogate(space, activation):
    actor, batch = make(space, activation)
    shift = np.random.default_rng(1).normal(0, 0.3, STEPS).astype(np.float32)
    batch = batch.changed(log_prob=batch.columns["log_prob"] - shift)
    params = torch.tensor(actor.network.params, requires_grad=True)
    ratio = (torch_policy(actor, params, batch).log_prob(batch.actions) - batch.log_prob).exp()

    ours = gradients(actor, batch)

    assert 5 < batch.drift(0.2)[1] == ((ratio - 1).abs() > 0.2).sum()
    values = ClippedSurrogate(None).objectives(actor.policy(batch), batch)
    for gradient, value, advantage in zip(ours, values, batch.advantages.T, strict=True):
        loss = -torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
        close(gradient, torch.autograd.grad(loss, params, retain_graph=True)[0])
        assert value.item() == pytest.approx(loss.item(), rel=1e-4)


@every_actor
def test_a_loss_may_use_the_entropy_the_ratios_and_the_weights_at_once(space, activation):
    actor, batch = make(space, activation)
    params = torch.tensor(actor.network.params, requires_grad=True)
    ours, theirs = actor.forward(batch), torch_policy(actor, params, batch)
    ratio = (theirs.log_prob(batch.actions) - batch.log_prob).exp()

    gradient = actor.gradient(
        ours.entropy().sum() + batch.ratio(ours).sum() + actor.parameter.norm()
    )

    close(
        gradient,
        torch.autograd.grad(theirs.entropy().sum() + ratio.sum() + params.norm(), params)[0],
    )


@every_actor
def test_kl_and_its_hessian(space, activation):
    actor, batch = make(space, activation)
    start = torch.tensor(actor.network.params)
    direction = torch.randn(len(start), generator=torch.Generator().manual_seed(0))

    def kl(params):
        return kl_divergence(*(torch_policy(actor, p, batch) for p in (start, params))).mean()

    product = actor.fisher(batch)(direction.numpy()) / STEPS
    close(product, torch.autograd.functional.hvp(kl, start, direction)[1])

    actor.network.params += 0.05 * direction.numpy()
    measured = batch.old_policy.kl(actor.policy(batch)).mean().item()
    assert measured == pytest.approx(float(kl(start + 0.05 * direction)), rel=1e-3)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("hidden", [(7, 6), (64, 32), (1,)])
def test_tied_weights_learn_from_the_mirrored_batch_too(activation, hidden):
    space, (see, act) = Box(-1, 1, (2,)), reflections("Point", OBS)
    tied, halves = make(space, activation, hidden, (see, act))
    free, _ = make(space, activation, hidden)
    direction = free.network.params[:] = tied.network.params
    obs, actions = halves.columns["obs"], halves.columns["actions"]
    plain = halves.changed(inputs=obs)
    mirrored = halves.changed(inputs=np.ascontiguousarray(see(obs)), actions=act(actions))

    def mean_of_both(measure):
        return (measure(plain) + measure(mirrored)) / 2

    close(tied.network(halves.inputs), free.network(obs))
    close(act(tied.network(halves.inputs)), free.network(mirrored.inputs))
    close(gradients(tied, halves), mean_of_both(lambda batch: gradients(free, batch)))
    close(tied.fisher(halves)(direction), mean_of_both(lambda b: free.fisher(b)(direction)))


def test_tied_weights_with_outputs_that_the_mirror_keeps():
    rng, sizes = np.random.default_rng(0), (OBS, 8, 2)
    tied = Perceptron(
        sizes, "relu", rng, reflections=(reflections("Point", OBS)[0], Reflection.identity(2))
    )
    free = Perceptron(sizes, "relu", rng)
    free.params[:] = tied.params
    obs, slope = (rng.standard_normal((STEPS, n), np.float32) for n in (OBS, 2))

    np.testing.assert_allclose(tied.forward(tied.encode(obs)), free.forward(obs), atol=1e-6)
    np.testing.assert_allclose(tied.backward(slope), tied.project(free.backward(slope)), atol=1e-5)


def test_adam_and_its_clip():
    rng, params, adam = np.random.default_rng(0), np.zeros(5, np.float32), Adam()
    expected = torch.zeros(5, requires_grad=True)
    reference = torch.optim.Adam([expected], 0.1)
    for gradient in rng.standard_normal((20, 5), np.float32):
        adam.descend(params, gradient, 0.1, clip=2)
        expected.grad = torch.tensor(gradient)
        torch.nn.utils.clip_grad_norm_(expected, 2)
        reference.step()
    np.testing.assert_allclose(params, expected.detach(), atol=1e-5)
