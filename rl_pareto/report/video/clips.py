"""One episode of a trial's policy, as a stream of moments that can be drawn."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from PIL import Image, ImageOps

from rl_pareto.envs.batch import EnvBatch
from rl_pareto.envs.checks import check
from rl_pareto.envs.gymnasium.adapter import GymBatch
from rl_pareto.envs.navigation.picture import Arena
from rl_pareto.envs.navigation.tasks import TASKS
from rl_pareto.envs.registry import FAMILIES, make_batch
from rl_pareto.evaluation.evaluate import require_same_rule
from rl_pareto.policy.rule import Rule
from rl_pareto.seeds import Stream, child
from rl_pareto.store.provenance import require_same
from rl_pareto.store.trials import Trial

WIDTH = 400
RATES = {"Point": 50, "Car": 25}


class Moment(NamedTuple):
    step: int
    total_return: float
    total_cost: float


class Clip(NamedTuple):
    moments: Iterator[Moment]
    draw: Callable[[int], Image.Image]
    """The picture of the latest moment, given its step."""
    rate: float
    """Steps a second."""


def clips(trials: Sequence[Trial], seed: int, stack: ExitStack) -> list[Clip]:
    """An episode of each trial, all from one seed. `stack` closes their environments."""
    for trial in trials:
        record = trial.record
        if record.code.get("env"):
            findings = check(record.env_spec(), timeout=record.timeout)
            require_same(trial, "env", findings.code)
        if isinstance(trial.tested(), Rule):
            require_same_rule(trial, record.env_spec())
    drawn = {i: _record(t, seed) for i, t in enumerate(trials) if t.record.engine != "gymnasium"}
    # There are no walls, so one view must be wide enough for wherever any of the robots goes.
    reach = 0.3 + max(
        (
            max(abs(s.x), abs(s.y)) + s.size * (s.kind == "circle")
            for _, scenes in drawn.values()
            for scene in scenes
            for s in scene
        ),
        default=0,
    )
    result = []
    for index, trial in enumerate(trials):
        if index in drawn:
            moments, scenes = drawn[index]
            costs = np.diff([moment.total_cost for moment in moments], prepend=0).tolist()
            rate = RATES[TASKS[trial.record.env].robot]
            result.append(Clip(iter(moments), Arena(scenes, costs, reach, WIDTH).draw, rate))
        else:
            batch = stack.enter_context(closing(_rendering_batch(trial)))
            rate = batch.envs[0].metadata.get("render_fps") or 25
            result.append(Clip(_play(trial, batch, seed), partial(_render, batch), rate))
    return result


def _play(trial: Trial, batch: EnvBatch, seed: int) -> Iterator[Moment]:
    policy, root = trial.tested(), Stream.INSPECTION.of(seed)
    if isinstance(policy, Rule):
        policy.within(batch)
    rng, obs = np.random.default_rng(child(root, 1)), batch.reset(child(root, 0))
    moment, ended, state = Moment(0, 0.0, 0.0), False, None
    yield moment
    while not ended:
        actions, state = policy.sample(obs, state, rng)
        obs, outcomes, terminated, truncated, _ = batch.step(policy.clip(actions))
        moment = Moment(moment.step + 1, *(outcomes[0, :2] + moment[1:]))
        ended = terminated[0] or truncated[0]
        yield moment


def _record(trial: Trial, seed: int) -> tuple[list[Moment], list]:
    """Play a navigation task on the fast engine, whichever engine it was trained on."""
    spec = trial.record.env_spec()
    if not (spec.family.drawn_from_above and spec.is_standard):
        drawn = [id for family in FAMILIES if family.drawn_from_above for id in family.ids]
        raise ValueError(
            f"Cannot film {trial.record.env}: of Safety-Gymnasium's tasks, only these can be "
            f"drawn, and with none of the package's own arguments: {', '.join(drawn)}."
        )
    batch: Any = make_batch(replace(spec, engine="fast", processes=0), 1)
    moments, scenes = [], []
    for moment in _play(trial, batch, seed):
        moments.append(moment)
        scenes.append(batch.scene(0))
    scenes[-1] = scenes[-2]  # The last step has already laid out the next episode.
    return moments, scenes


def _rendering_batch(trial: Trial) -> Any:
    for name in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):
        os.environ.setdefault(name, "dummy")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    kwargs = trial.record.env_kwargs | {"render_mode": "rgb_array"}
    spec = replace(trial.record.env_spec(), kwargs=kwargs, vectorised=False, processes=0)
    try:
        return make_batch(spec, 1, auto_reset=False)
    except TypeError as error:
        raise ValueError(_cannot_render(trial.record.env)) from error


def _render(batch: GymBatch, step: int) -> Image.Image:
    try:
        pixels = np.asarray(batch.envs[0].render())
    except gymnasium.error.DependencyNotInstalled:
        raise ValueError(f"To film {batch.name}: pip install pygame-ce") from None
    except NotImplementedError as error:
        raise ValueError(_cannot_render(batch.name)) from error
    if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8:
        raise ValueError(_cannot_render(batch.name))
    return ImageOps.contain(Image.fromarray(pixels), (WIDTH, WIDTH), Image.Resampling.BOX)


def _cannot_render(name: str) -> str:
    return (
        f'Cannot film {name}: it must take render_mode="rgb_array", and its render() must return '
        "a [height, width, 3] uint8 array."
    )
