"""Off-policy updates a second, beside Stable-Baselines3's SAC: python benchmarks/replay_speed.py

It needs `stable-baselines3`. Both take one step and one update of the actor and the critics at a
time, on one thread, in an environment of HalfCheetah's sizes that costs next to nothing.
"""

import os
import time

import gymnasium
import numpy as np

STEPS = 1024


class Idle(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (17,))
    action_space = gymnasium.spaces.Box(-1, 1, (6,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(17, np.float32), {}

    def step(self, action):
        return self.reset()[0], float(action[0]), False, False, {"cost": float(action[1] > 0)}


def rate(train):
    train()
    start = time.process_time()
    train()
    return STEPS / (time.process_time() - start)


def ours(name, width, batch):
    from rl_pareto import config_for

    settings = {"hidden": [width] * 2, "critic_hidden": [width] * 2, "minibatch_size": batch}
    settings |= {"updates_per_step": 1, "actor_delay": 1, "replay_start": 512}
    settings |= {"num_envs_per_env_runner": 1, "rollouts_per_iteration": STEPS // 32}
    config = config_for(name).environment(Idle).debugging(seed=0)
    return rate(config.training(repeatable=True, **settings).build_algo().train)


def theirs(width, batch):
    from stable_baselines3 import SAC

    networks = {"net_arch": [width] * 2}
    model = SAC("MlpPolicy", Idle(), batch_size=batch, learning_starts=900, policy_kwargs=networks)
    return rate(lambda: model.learn(STEPS, reset_num_timesteps=False))


if __name__ == "__main__":
    import torch
    from threadpoolctl import threadpool_limits

    from rl_pareto.sweep import cluster

    os.environ.update(cluster.ONE_THREAD)
    torch.set_num_threads(1)
    print("| Networks, batch | Stable-Baselines3 | `sac-lag` | `control-sac` |")
    print("| --- | --- | --- | --- |")
    with cluster.embedded(cpus=1), threadpool_limits(1):
        for width, batch in (128, 128), (256, 256):
            bar = theirs(width, batch)
            rates = (ours(name, width, batch) for name in ("sac-lag", "control-sac"))
            cells = " | ".join(f"{own:,.0f} ({own / bar:.1f}×)" for own in rates)
            print(f"| {width} × {width}, {batch} | {bar:,.0f} | {cells} |", flush=True)
