"""What a trial needs, and whether there is anywhere that it fits."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

GB = 2**30
_LIBRARIES = 0.7 * GB


class Needs(NamedTuple):
    cores: int
    memory: float
    """Bytes, at the peak."""
    culprit: str = ""
    """The settings behind most of it."""

    @property
    def bundles(self) -> list[dict[str, float]]:
        """For Ray. Ordinary trials ask for no memory, so that one actor can run them all."""
        extra = math.floor((self.memory / self.cores - _LIBRARIES) / GB)
        return [{"CPU": 1} | ({"memory": extra * GB} if extra > 0 else {})] * self.cores


def needs(settings: dict[str, Any], obs_size: int) -> Needs:
    s = settings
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
    passes = 4 * 3 * widths * min(max(s["minibatch_size"], s.get("fisher_samples", 0)), steps)
    sizes = {
        "hidden, critic_hidden or candidates": networks,
        "num_envs_per_env_runner or rollout_fragment_length": rollout,
        "minibatch_size or fisher_samples": passes,
    }
    cores = 1 + runners + learners
    memory = cores * _LIBRARIES + (1 + learners) * sum(sizes.values())
    return Needs(cores, memory, max(sizes, key=sizes.__getitem__))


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
