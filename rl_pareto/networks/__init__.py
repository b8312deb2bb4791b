"""What the learner asks of a network, and the two kinds that answer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from rl_pareto.maths.reflection import Reflection
from rl_pareto.names import did_you_mean
from rl_pareto.networks.protocol import Network
from rl_pareto.settings import Settings, parameters, setting, whole_numbers
from rl_pareto.user_code.imports import load_object

Widths: Any = whole_numbers(4096)
Role = Literal["network", "critic_network"]

BUILT_IN = {"mlp": None, "gru": "rl_pareto.networks.gru:GRU"}


@dataclass
class NetworkChoice:
    network: str = setting("mlp", "The actor's: mlp, gru, or a torch.nn.Module as my_module:Net.")
    critic_network: str = setting("mlp", "The critics', likewise.")


@dataclass
class ActorPerceptron:
    hidden: Widths = setting((64, 64), "Widths of the actor's hidden layers.")


@dataclass
class CriticPerceptron:
    critic_hidden: Widths = setting((64, 64), "Widths of the critics' hidden layers.")


@dataclass
class Perceptrons:
    activation: Literal["relu", "tanh"] = setting("relu", "The hidden layers' non-linearity.")


def module_class(name: str) -> type | None:
    """The `torch.nn.Module` that a setting names; None for the compiled perceptron."""
    if name not in BUILT_IN and ":" not in name:
        hint = did_you_mean(name, BUILT_IN) or " Write mlp, gru or my_module:Net."
        raise ValueError(f"There is no network {name!r}.{hint}")
    if not (path := BUILT_IN.get(name, name)):
        return None
    import torch

    found = load_object(path)
    if not (isinstance(found, type) and issubclass(found, torch.nn.Module)):
        raise ValueError(f"The network {name!r} is not a subclass of torch.nn.Module.")
    return found


def is_recurrent(name: str) -> bool:
    kind: Any = module_class(name)
    return bool(kind) and len(parameters(kind.forward)) > 2


def parts(network: str, critic_network: str) -> tuple[list[type], list[tuple[str, Any]]]:
    """What declares the settings of this choice: our own classes, then the modules by role."""
    actor, critic = module_class(network), module_class(critic_network)
    ours = {
        NetworkChoice: False,
        ActorPerceptron: actor,
        CriticPerceptron: critic,
        Perceptrons: actor and critic,
    }
    return [part for part, replaced in ours.items() if not replaced], [
        ("network", actor),
        ("critic_network", critic),
    ]


def make_network(
    role: Role,
    settings: Settings,
    shape: tuple[int, ...],
    width: int,
    outputs: int,
    rng: np.random.Generator,
    *,
    extra: int = 0,
    reflections: tuple[Reflection, Reflection] | None = None,
    device: Any = "cpu",
) -> Network:
    """The network for `width` inputs, the first of which are an observation of this `shape`."""
    if not (kind := module_class(settings[role])):
        from rl_pareto.networks.compiled.perceptron import Perceptron

        sizes = width, *settings["hidden" if role == "network" else "critic_hidden"], outputs
        return Perceptron(sizes, settings.activation, rng, extra=extra, reflections=reflections)
    import torch

    from rl_pareto.networks.stepper import Stepper
    from rl_pareto.networks.torch_network import TorchNetwork

    make: Callable[..., Any] = partial(settings.build, role, kind)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**63)))
        stepper = Stepper(make, () if hasattr(kind, "takes_flat_inputs") else shape, width, outputs)
    return TorchNetwork(stepper, extra, device)
