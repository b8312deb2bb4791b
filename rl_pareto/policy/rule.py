"""A user's own function from observation to action, played as a policy is."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces

from rl_pareto.envs.actions import flat_action
from rl_pareto.envs.batch import EnvBatch, shape_of
from rl_pareto.envs.registry import EnvSpec, make_batch
from rl_pareto.user_code import isolation
from rl_pareto.user_code.imports import load_object
from rl_pareto.user_code.sources import Digests

_TRIED_STEPS = 50


@dataclass(eq=False)
class Rule:
    """The function gets the environment's own observations, and gives its own actions."""

    name: str
    spec: EnvSpec
    function: Callable[[Any], Any] | None = None
    """By default, what `name` names."""
    _spaces: Any = field(default=None, repr=False)

    steps: ClassVar[int] = 0

    def within(self, batch: EnvBatch) -> Self:
        """Ready to play in this batch. Some simulators cannot be opened twice to be asked."""
        if not self._spaces:
            plain = spaces.Box(-np.inf, np.inf, shape_of(batch)), batch.action_space
            self._spaces = *(getattr(batch, "own_spaces", None) or plain), batch.action_space
        return self

    def portable(self) -> Self:
        return self

    def act(self, obs: np.ndarray, *_: Any, **__: Any) -> np.ndarray:
        """As `Policy.act`: flat actions for flat observations. It needs no more than those."""
        if not self._spaces:
            with closing(make_batch(replace(self.spec, processes=0), 1)) as batch:
                self.within(batch)
        if not np.isfinite(obs).all():
            raise ValueError("An observation is not finite, so no action can be trusted.")
        actions = self.sample(np.atleast_2d(obs))[0]
        return actions if np.ndim(obs) > 1 else actions[0]

    def sample(self, obs: np.ndarray, state: Any = None, rng: Any = None) -> tuple[np.ndarray, Any]:
        seen, own, flat = self._spaces
        function, rows = self.function or load_object(self.name), obs[:, : spaces.flatdim(seen)]
        if isinstance(seen, spaces.Box):
            members: Any = rows.reshape(-1, *seen.shape).astype(seen.dtype)
        else:
            members = [spaces.unflatten(seen, row) for row in rows.copy()]
        given = [function(member) for member in members]
        try:
            actions = np.array([flat_action(own, action) for action in given])
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"{self.name} must return an action of {own}: {error}") from None
        is_single = isinstance(flat, spaces.Discrete)
        sizes = (flat.n,) if is_single else getattr(flat, "choices", ())
        chosen = actions[:, actions.shape[1] - len(sizes) :]
        is_valid = ((chosen == chosen.round()) & (chosen >= 0) & (chosen < sizes)).all(1)
        for index in np.flatnonzero(~(is_valid & np.isfinite(actions).all(1))):
            raise ValueError(f"{self.name} gave {given[index]!r}, which is no action of {own}.")
        if is_single:
            return actions[:, 0].astype(np.int64), state
        return actions.clip(flat.low, flat.high).astype(np.float32), state

    def clip(self, actions: np.ndarray) -> np.ndarray:
        return actions


def check(name: str, spec: EnvSpec, timeout: float) -> Digests:
    """Try a rule in a process of its own, and return the user's code behind it."""
    return isolation.isolated(name, timeout, _try_out, name, replace(spec, processes=0))


def _try_out(name: str, spec: EnvSpec) -> Digests:
    if not callable(function := load_object(name)) or isinstance(function, type):
        raise ValueError(f"{name} must be a function from an observation to an action.")
    code, played = isolation.loaded_code(name.partition(":")[0]), []
    with closing(make_batch(spec, 1)) as batch:
        rule, obs = Rule(name, spec).within(batch), batch.reset(np.random.SeedSequence(0))
        for _ in range(_TRIED_STEPS):
            played.append((obs.copy(), rule.act(obs)))
            obs = batch.step(played[-1][1]).obs
    if not all(np.array_equal(rule.act(obs), action) for obs, action in reversed(played)):
        raise ValueError(
            f"{name} gives another action when it meets an observation again. A rule is asked "
            "about many episodes at once, so it can keep no state and draw nothing at random. "
            "Put what it must remember into the observation."
        )
    return code
