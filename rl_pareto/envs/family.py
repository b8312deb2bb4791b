"""What the registry knows of a family of environments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rl_pareto.maths.reflection import Reflection
from rl_pareto.settings import Settings


class Priors(NamedTuple):
    """What the networks may assume of an environment."""

    terms: np.ndarray | None = None
    """[2, F] if the inputs are not the observations themselves but `obs[terms[0]] ** terms[1]`."""
    reflections: tuple[Reflection, Reflection] | None = None
    """Of the inputs and of the actions."""
    initial_action: tuple[float, ...] | None = None
    least_std: float = 0.0
    """A floor for the spread by which inputs are divided."""

    def extended(self, obs_size: int, count: int) -> Priors:
        """For an observation with `count` more values after it, of which they know nothing."""
        more = np.array([obs_size + np.arange(count), np.ones(count)], np.uint32)
        terms = None if self.terms is None else np.hstack([self.terms, more])
        tied = self.reflections and (self.reflections[0].padded(count), self.reflections[1])
        return self._replace(terms=terms, reflections=tied)


@dataclass(frozen=True)
class Family:
    ids: tuple[str, ...]
    engines: Mapping[str, Callable[[int], dict[str, Any]]]
    """The engines that run it, its usual one first, each with its defaults for so many steps."""
    input_settings: type | None = None
    perceptron_settings: type | None = None
    """Those that only the compiled perceptron can honour."""
    priors: Callable[[str, Settings], Priors] = lambda id, settings: Priors()
    neutral_kwargs: frozenset[str] = field(default=frozenset({"max_episode_steps"}))
    """Keyword arguments under which its priors and its picture still hold."""
    drawn_from_above: bool = False
