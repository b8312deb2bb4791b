"""An environment whose scores are known exactly, and trials written without training."""

from pathlib import Path

import gymnasium
import numpy as np

from rl_pareto.evaluation.episodes import Episodes
from rl_pareto.evaluation.scores import score_record
from rl_pareto.policy.policy import Policy
from rl_pareto.store import trials as store
from rl_pareto.user_code.sources import digest

GAMBLE = "scored_trials:Gamble-v0"
GOAL1, GOAL2 = "SafetyPointGoal1-v0", "SafetyPointGoal2-v0"


class Gamble(gymnasium.Env):
    """Lasts 1 or 9 steps, at even odds. A step earns the action and costs its square."""

    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.choice([1, 9])
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.left -= 1
        effort = float(action[0])
        return np.zeros(1, np.float32), effort, bool(self.left == 0), False, {"cost": effort**2}


gymnasium.register("Gamble-v0", Gamble, max_episode_steps=9)


def steady_policy(action, std=0.0, obs_size=1, actions=1):
    """On Gamble, its mean return is 5 action and its mean cost 5 (action² + std²)."""
    layers = ((np.zeros((obs_size, actions)), np.full(actions, action)),)
    ones = np.ones(actions, np.float32)
    return Policy(layers, "tanh", np.zeros(obs_size), np.ones(obs_size), std * ones, -ones, ones)


def episodes_of(returns, costs):
    returns, costs = np.broadcast_arrays(np.array(returns, float), np.array(costs, float))
    return Episodes(returns, costs, np.ones(len(costs), int))


def scores(returns, cost, limit=25, engine="fast", noise=None, episodes=200):
    """A record whose episodes have exactly these means."""
    wobble = np.resize([-1, 1], episodes)
    return score_record(episodes_of(returns + wobble, cost + wobble), limit, engine, noise)


def write_trial(
    folder, algorithm="control", returns=20, cost=20, *, policy=None, state="finished", **fields
):
    defaults = {"env": GOAL1, "engine": "fast", "cost_limit": 25, "seed": 0, "total_steps": 10**7}
    if fields.get("env") == GAMBLE:
        defaults["code"] = {"env": {"scored_trials": digest(Path(__file__))}}
    record = store.Record(algorithm, **defaults | fields)
    trial = store.create_trial(folder, record)
    time = np.arange(1, 201) / 200
    if state != "pending":
        trial.write_curves(
            {
                "steps": np.round(time * record.total_steps),
                "return": returns * time**0.5,
                "cost": cost * (1 + 5 * (1 - time) ** 4),
                "episodes": np.full(200, 32),
                "cost_spent": 1000 * cost * time,
                "reward_weight": 0.5 + time / 7,
                "threshold": 0.5 + time / 9,
                "cosine": -time / 2,
                "kl": time / 100,
            }
        )
    if state == "failed":
        trial.write_progress(store.Progress("failed", error="The gradient is not finite."))
    if state == "finished":
        trial.write_progress(store.Progress(steps=record.total_steps, train_seconds=60))
        trial.finish(policy, scores(returns, cost, record.cost_limit, record.engine))
    return trial
