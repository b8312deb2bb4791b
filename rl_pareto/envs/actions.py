"""Between an environment's own actions and the flat ones that policies give.

The reference engine's worker runs this file too.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

MASK = "action_mask"
MOST_LOGITS = 100_000


class FlatActions(spaces.Box):
    """A row of every continuous value, then of every choice, counted from 0."""

    def __init__(self, low: np.ndarray, high: np.ndarray, choices: list[int]) -> None:
        bounds = np.r_[low, np.zeros(len(choices))], np.r_[high, np.subtract(choices, 1)]
        super().__init__(*np.array(bounds, np.float32))
        self.continuous, self.choices = len(low), tuple(choices)
        self.mask_start: int | None = None
        """Where in the observation the choices' masks begin, one flag for each option."""
        self.mask_is_added = False
        """Whether they were put after the environment's own observation."""


def _leaves(space: gymnasium.Space) -> Iterator[Any]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _leaves(part)
    elif isinstance(
        space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    ):
        yield space
    else:
        raise ValueError(
            "Actions must be a Box, Discrete, MultiDiscrete or MultiBinary, or a Dict or Tuple of "
            f"them, not {space}."
        )


def _options(leaf: Any) -> list[int]:
    if isinstance(leaf, spaces.MultiBinary):
        return [2] * int(np.prod(leaf.shape))
    return np.ravel(leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec).tolist()


def flat_actions(space: gymnasium.Space, masked: bool = False) -> spaces.Box | spaces.Discrete:
    """The space as a policy sees it: a flat float32 Box, a Discrete from 0, or both kinds."""
    boxes = [leaf for leaf in _leaves(space) if isinstance(leaf, spaces.Box)]
    choices = [
        n for leaf in _leaves(space) if not isinstance(leaf, spaces.Box) for n in _options(leaf)
    ]
    if sum(choices) > MOST_LOGITS:
        raise ValueError(f"Actions may have {MOST_LOGITS:,} options in all, not {sum(choices):,}.")
    bounds = np.array(
        [np.r_[(np.empty(0), *(getattr(b, end).ravel() for b in boxes))] for end in ("low", "high")]
    )
    # The largest float is a common way to write "unbounded"; scaling by it would overflow.
    low, high = np.where(np.abs(bounds) < 1e30, bounds, np.copysign(np.inf, bounds)).astype("f4")
    if not choices:
        return spaces.Box(low, high)
    is_plain = len(choices) == 1 and not boxes and not masked
    return spaces.Discrete(choices[0]) if is_plain else FlatActions(low, high, choices)


def batched_actions(space: gymnasium.Space, actions: np.ndarray) -> Any:
    """[N, A] or [N] flat actions as a vector environment takes them: an array for each leaf."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return _own_leaf(space, actions)
    rows = actions.reshape(len(actions), -1)
    starts = {True: 0, False: sum(b.low.size for b in _leaves(space) if isinstance(b, spaces.Box))}

    def build(part: Any) -> Any:
        if isinstance(part, spaces.Dict):
            return {key: build(own) for key, own in part.items()}
        if isinstance(part, spaces.Tuple):
            return tuple(map(build, part))
        is_box = isinstance(part, spaces.Box)
        start = starts[is_box]
        starts[is_box] += math.prod(part.shape)
        return _own_leaf(part, rows[:, start : starts[is_box]])

    return build(space)


def own_actions(space: gymnasium.Space, actions: np.ndarray) -> Any:
    """The same as a sequence of N new members of `space`."""

    def split(part: Any, batch: Any) -> Any:
        if isinstance(batch, np.ndarray):
            return batch.tolist() if isinstance(part, spaces.Discrete) else batch
        keys = list(batch) if isinstance(batch, dict) else range(len(batch))
        members = zip(*(split(part[key], batch[key]) for key in keys), strict=True)
        if isinstance(batch, tuple):
            return list(members)
        return [dict(zip(keys, values, strict=True)) for values in members]

    return split(space, batched_actions(space, actions))


def _own_leaf(space: Any, actions: np.ndarray) -> np.ndarray:
    actions = actions.reshape(len(actions), *space.shape)
    if not isinstance(space, spaces.Box):
        return (actions.astype(np.int64) + getattr(space, "start", 0)).astype(space.dtype)
    if space.dtype != np.float32:  # Bounds rounded to float32 may lie just outside the real ones.
        whole = not np.issubdtype(space.low.dtype, np.floating)
        actions = np.clip(np.rint(actions) if whole else actions, space.low, space.high)
    return actions.astype(space.dtype)


def flat_action(space: gymnasium.Space, action: Any) -> list[float]:
    """One of an environment's own actions as a row of `FlatActions`, not yet checked for range."""
    values: list[float] = []
    choices: list[float] = []

    def add(part: Any, own: Any) -> None:
        if isinstance(part, spaces.Dict):
            for key in part:
                add(part[key], own[key])
        elif isinstance(part, spaces.Tuple):
            for pair in zip(part, own, strict=True):
                add(*pair)
        else:
            numbers = np.asarray(own, float).reshape(part.shape) - getattr(part, "start", 0)
            (values if isinstance(part, spaces.Box) else choices).extend(numbers.flat)

    add(space, action)
    return values + choices


def mask_place(space: gymnasium.Space) -> int | None:
    """Where the mask starts in a flattened observation that has one."""
    if not (isinstance(space, spaces.Dict) and MASK in space.spaces):
        return None
    return sum(spaces.flatdim(space[key]) for key in list(space)[: list(space).index(MASK)])


def mask_beside(env: gymnasium.Env, info: Any) -> np.ndarray | None:
    """The mask that an environment gives outside its observation, flat."""
    if isinstance(info, Mapping) and MASK in info:
        mask = info[MASK]
    elif env.has_wrapper_attr("action_masks"):
        mask = env.get_wrapper_attr("action_masks")()
    else:
        return None
    return flat_mask(mask)


def flat_mask(mask: Any) -> np.ndarray:
    if isinstance(mask, np.ndarray):
        return mask.ravel()
    parts = mask if isinstance(mask, tuple | list) else [mask]
    return np.concatenate([np.ravel(part) for part in parts]).astype(np.float32)


def mask_bias(masks: np.ndarray, choices: tuple[int, ...], continuous: int) -> np.ndarray:
    """[B, outputs] what is added to a network's outputs, so that no forbidden option is drawn."""
    is_allowed = masks != 0
    if not all(is_allowed[:, own].any(1).all() for own in _places(choices)):
        raise ValueError("An action mask allows none of the options.")
    bias = np.zeros((len(masks), continuous + masks.shape[1]), np.float32)
    bias[:, continuous:][~is_allowed] = -1e9
    return bias


@cache
def _places(choices: tuple[int, ...]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(choices, initial=0))]


def is_continuous(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Box) and not getattr(space, "choices", ())


def random_action(space: spaces.Box | spaces.Discrete, obs: np.ndarray) -> np.ndarray:
    """For each row, one that its mask allows, drawn from the space's own generator."""
    action = np.repeat(np.asarray(space.sample())[None], len(obs), axis=0)
    if isinstance(space, FlatActions):
        scores = space.np_random.random((len(obs), sum(space.choices)))
        if space.mask_start is not None:
            scores += mask_bias(obs[:, space.mask_start :][:, : scores.shape[1]], space.choices, 0)
        action[:, space.continuous :] = best_options(scores, space.choices)
    return action


def best_options(logits: np.ndarray, choices: tuple[int, ...]) -> np.ndarray:
    """[..., M] the highest of each choice's options."""
    best = np.empty((*logits.shape[:-1], len(choices)), np.int64)
    for index, own in enumerate(_places(choices)):
        best[..., index] = logits[..., own].argmax(-1)
    return best
