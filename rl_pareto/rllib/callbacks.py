"""RLlib's episode callbacks. Sampling makes episode objects only when one of them is listening."""

from typing import Any

import numpy as np
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.callbacks.utils import make_callback
from ray.rllib.env.single_agent_episode import SingleAgentEpisode
from ray.rllib.utils import force_list

from rl_pareto.envs.batch import EnvBatch, Step

EPISODE_HOOKS = (
    "on_episode_created",
    "on_episode_start",
    "on_episode_step",
    "on_episode_end",
    "on_sample_end",
)
OLD_STACK_HOOKS = (
    "on_create_policy",
    "on_learn_on_batch",
    "on_postprocess_trajectory",
    "on_sub_environment_created",
)


def overridden(config: Any, hooks: tuple[str, ...]) -> list[str]:
    """Those of the hooks that the config gives something to do."""
    classes = force_list(config.callbacks_class)
    return [
        hook
        for hook in hooks
        if getattr(config, f"callbacks_{hook}", None)
        or any(getattr(kind, hook, None) is not getattr(RLlibCallback, hook) for kind in classes)
    ]


def call(hook: str, config: Any, objects: Any, **arguments: Any) -> None:
    make_callback(hook, objects, getattr(config, f"callbacks_{hook}"), kwargs=arguments)


class EpisodeCallbacks:
    """Follows a batch of environments, step by step."""

    def __init__(self, runner: Any, objects: list[RLlibCallback], envs: EnvBatch) -> None:
        self.runner, self.objects, self.envs = runner, objects, envs
        self.names = [own.name for own in runner.config.limits]
        self.episodes: dict[int, SingleAgentEpisode] = {}
        self.finished: list[SingleAgentEpisode] = []

    def begin(self, obs: np.ndarray, which: np.ndarray) -> None:
        for index in np.flatnonzero(which).tolist():
            self.episodes[index] = SingleAgentEpisode()
            self._call("on_episode_created", index)
            self.episodes[index].add_env_reset(obs[index].copy(), {})
            self._call("on_episode_start", index)

    def step(self, actions: np.ndarray, step: Step, idle: np.ndarray) -> None:
        ended, infos = step.terminated | step.truncated, getattr(self.envs, "infos", None)
        for index, (reward, *costs) in enumerate(step.outcomes.tolist()):
            if idle[index]:
                continue
            self.episodes[index].add_env_step(
                (step.final_obs if ended[index] else step.obs)[index].copy(),
                actions[index],
                reward,
                (infos[index] if infos else {}) | dict(zip(self.names, costs, strict=True)),
                terminated=bool(step.terminated[index]),
                truncated=bool(step.truncated[index]),
            )
            self._call("on_episode_step", index)
            if ended[index]:
                self._call("on_episode_end", index, prev_episode_chunks=[])
                self.finished.append(self.episodes[index])
        self.begin(step.obs, (ended | idle) & ~getattr(self.envs, "idle", idle))

    def end_sample(self) -> None:
        finished, self.finished = self.finished, []
        self._notify("on_sample_end", samples=finished)

    def _call(self, hook: str, index: int, **more: Any) -> None:
        episode = self.episodes[index]
        self._notify(hook, episode=episode, env=self.envs, env_index=index, rl_module=None, **more)

    def _notify(self, hook: str, **more: Any) -> None:
        runner = self.runner
        call(
            hook,
            runner.config,
            self.objects,
            env_runner=runner,
            metrics_logger=runner.metrics,
            **more,
        )
