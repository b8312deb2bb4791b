"""Play a policy's episodes on both engines, with the same layouts, goals and action noise."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.fidelity.real import stream_of
from rl_pareto.envs.navigation.batch import NavigationBatch
from rl_pareto.envs.navigation.tasks import EPISODE_STEPS
from rl_pareto.policy.policy import Policy
from rl_pareto.seeds import Stream

_SEED = Stream.INSPECTION.of(0)


def _noise(policy: Policy, episode: int) -> np.ndarray:
    std = 0.0 if policy.greedy or policy.action_std is None else policy.action_std
    return std * np.random.default_rng(episode).standard_normal((EPISODE_STEPS, 2), np.float32)


def play_fast(env_id: str, policy: Policy, episodes: int) -> np.ndarray:
    """[episodes, 2] returns and costs."""
    batch, totals, going = NavigationBatch(env_id, episodes), np.zeros((episodes, 2)), np.True_
    obs = batch.reset(_SEED)
    for noise in np.stack([_noise(policy, episode) for episode in range(episodes)], axis=1):
        obs, outcomes, terminated, truncated, _ = batch.step(policy.outputs(obs) + noise)
        totals += outcomes * going[..., None]
        going = going & ~(terminated | truncated)
    return totals


def play_real(ask: Callable[..., Any], policy: Policy, episode: int) -> list[float]:
    obs, totals = ask("reset", stream_of(_SEED, episode)), np.zeros(2)
    for noise in _noise(policy, episode):
        obs, reward, cost, ended = ask("step", (policy.outputs(obs) + noise).tolist())
        totals += reward, cost
        if ended:
            break
    return totals.tolist()


class Log:
    """One policy's finished real episodes. The fast ones are played anew, by today's engine."""

    def __init__(self, folder: Path, env_id: str, policy: Policy) -> None:
        arrays = b"".join(array.tobytes() for array in policy.to_arrays().values())
        self.path = folder / f"{env_id}_{hashlib.sha256(arrays).hexdigest()[:12]}.json"
        self.episodes = json.loads(self.path.read_text()) if self.path.exists() else []

    def add(self, totals: list[float]) -> None:
        self.episodes.append(totals)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        partial.write_text(json.dumps(self.episodes))
        partial.replace(self.path)
