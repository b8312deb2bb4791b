"""What a trial needs, and whether there is anywhere that it fits."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

from rl_pareto.learning.buffer import row_bytes
from rl_pareto.learning.replay import ROUND

GB = 2**30
_ACTIONS = 8
_LIBRARIES = 0.7 * GB


class Needs(NamedTuple):
    cores: int
    memory: float
    """Bytes, at the peak."""
    culprit: str = ""
    """The settings behind most of it."""
    gpus: float = 0.0
    gpu_cores: tuple[int, ...] = ()
    """Which of its processes share those."""

    @property
    def bundles(self) -> list[dict[str, float]]:
        """For Ray. Ordinary trials ask for no memory, so that one actor can run them all."""
        extra = math.floor((self.memory / self.cores - _LIBRARIES) / GB)
        own: dict[str, float] = {"CPU": 1} | ({"memory": extra * GB} if extra > 0 else {})
        share = {"GPU": self.gpus / len(self.gpu_cores)} if self.gpus else {}
        return [own | (share if core in self.gpu_cores else {}) for core in range(self.cores)]


def needs(settings: dict[str, Any], obs_size: int, total_steps: int) -> Needs:
    """A torch network is counted as the default perceptron, whatever its size."""
    if "num_learners" not in settings:  # A rule.
        return Needs(1, _LIBRARIES)
    s: dict[str, Any] = {"hidden": (64, 64), "critic_hidden": (64, 64), "candidates": 1} | settings
    runners, learners = s["num_env_runners"], s["num_learners"]
    actor, critic = (
        sum((before + 1) * after for before, after in pairwise([obs_size, *s[key], 2]))
        for key in ("hidden", "critic_hidden")
    )
    critic *= 1 if s["shared_critic"] else 2
    # Weights, gradients and Adam's moments; then the candidates; all copied twice to be saved.
    networks = 4 * (12 * (actor + critic) + 3 * s["candidates"] * actor)
    steps = s["num_envs_per_env_runner"] * max(runners, 1) * s["rollout_fragment_length"]
    rollout = steps * (4 * 4 * obs_size + 200)  # Raw, and as the actor and the critics take it.
    widths = max(sum(s["hidden"]), sum(s["critic_hidden"]))
    passes = 4 * 3 * widths * (steps if "max_kl" in s else min(s["minibatch_size"], steps))
    sizes = {
        "hidden, critic_hidden or candidates": networks,
        "num_envs_per_env_runner or rollout_fragment_length": rollout,
        "minibatch_size or the layers' widths": passes,
    }
    if "replay_size" in s:
        rows = min(s["replay_size"], 2 * total_steps) + 8 * ROUND * s["minibatch_size"]
        sizes["replay_size"] = rows * row_bytes(obs_size, _ACTIONS, 2)
    cores = 1 + runners + learners
    memory = cores * _LIBRARIES + (1 + learners) * sum(sizes.values())
    learning = tuple(range(cores - learners, cores)) or (0,)
    gpus = s["num_gpus_per_learner"] * len(learning)
    return Needs(cores, memory, max(sizes, key=sizes.__getitem__), gpus, learning)


def require_fit(trial: Needs, cores: float, memory: float, where: str) -> None:
    if trial.cores > cores:
        raise ValueError(
            f"A trial needs {trial.cores} cores and {where} has at most {cores:g}: lower "
            "num_env_runners or num_learners."
        )
    if sum(bundle.get("memory", 0) for bundle in trial.bundles) > memory:
        raise ValueError(
            f"A trial needs about {trial.memory / GB:,.0f} GB of memory and {where} has "
            f"{memory / GB:,.0f} GB to give: lower {trial.culprit}."
        )
