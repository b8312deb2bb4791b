"""Training's speed on users' simulators: python benchmarks/simulators.py

A NumPy vector environment, with the defaults for 10M steps; then 16 simulators that each wait
5 ms, in one process and in 16.
"""

import os
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np


class Waiting(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (4,)), gymnasium.spaces.Box(0, 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(4, np.float32), {}

    def step(self, action):
        time.sleep(0.005)
        return np.zeros(4, np.float32), action[0], False, False, {"cost": action[0]}


def rate(env, steps, iterations, env_config=None, **settings):
    from rl_pareto import config_for

    config = config_for("control").environment(env, env_config=env_config or {}).debugging(seed=0)
    algo = config.training(total_steps=steps, repeatable=True, **settings).build_algo()
    algo.train()
    before, start = algo.steps, time.perf_counter()
    for _ in range(iterations):
        algo.train()
    seconds = time.perf_counter() - start
    algo.stop()
    return (algo.steps - before) / seconds


if __name__ == "__main__":
    from rl_pareto.sweep import cluster

    os.environ.update(cluster.ONE_THREAD)
    sys.path.append(str(Path(__file__).with_name("suite")))
    with cluster.embedded(cpus=1):
        for env in ("reactor:Reactor-v0", "portfolio:Portfolio-v0", "call_centre:CallCentre-v0"):
            print(f"{env}: {rate(env, 10**7, 20):,.0f} steps a second", flush=True)
        waiting = "simulators:Waiting", 10**5, 2, {"max_episode_steps": 100}
        alone, apart = (rate(*waiting, num_env_processes=count) for count in (0, 16))
        print(f"5 ms a step: {alone:,.0f} in one process, {apart:,.0f} in 16: {apart / alone:.1f}×")
