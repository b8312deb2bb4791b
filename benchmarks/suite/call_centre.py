"""A call centre over a day of 96 ten-minute periods.

Calls follow a forecast, times the day's hidden busyness. Agents can be called in, for a fee, or
sent home, and a third of the coming calls can be diverted to a contractor. The reward is minus the
day's bill in euros. The cost, which is dense, is the callers who hang up while they wait.
"""

import gymnasium
import numpy as np
from gymnasium import spaces
from plant import Plant, unbounded

HOUR = 6 + np.arange(98) / 6
FORECAST = 6 + 26 * np.exp(-((HOUR - 10.5) ** 2) / 5) + 20 * np.exp(-((HOUR - 16) ** 2) / 8)
CALLS_EACH, HANG_UP, DIVERTED = 2.0, 0.2, 1 / 3
WAGE, FEE, CONTRACTOR = 4.0, 6.0, 3.5
LIMIT = 30


class CallCentre(Plant):
    steps = 96
    # hour, waiting, agents, the last period's calls, calls so far over their forecast, forecast
    single_observation_space = unbounded(6)
    single_action_space = spaces.Dict(
        {"agents": spaces.Discrete(7, start=-3), "divert": spaces.Discrete(2)}
    )

    def begin(self, rng, n):
        self.busyness = rng.lognormal(0, 0.2, n)
        self.waiting, self.calls, self.agents = np.zeros(n, int), np.zeros(n), np.full(n, 4)
        self.seen, self.expected = np.full(n, 25.0), 25.0

    def observe(self):
        ratio = self.seen / self.expected
        return HOUR[self.t], self.waiting, self.agents, self.calls, ratio, FORECAST[self.t + 1]

    def advance(self, actions, rng, n):
        self.calls = rng.poisson(self.busyness * FORECAST[self.t])
        self.seen, self.expected = self.seen + self.calls, self.expected + FORECAST[self.t]
        diverted = rng.binomial(self.calls, DIVERTED * actions["divert"])
        answered = rng.poisson(CALLS_EACH * self.agents)
        waiting = np.maximum(self.waiting + self.calls - diverted - answered, 0)
        lost = rng.binomial(waiting, HANG_UP)
        bill = WAGE * self.agents + FEE * np.maximum(actions["agents"], 0) + CONTRACTOR * diverted
        self.waiting = waiting - lost
        self.agents = np.clip(self.agents + actions["agents"], 1, 60)
        return -bill, {"cost": lost}


def staffing(obs, tuning=(0.767, 0.009, 1.144, 0.306, 8.848)):
    """Square-root staffing, more for a queue, with a dead band. A long queue diverts calls."""
    safety, per_waiting, band_up, band_down, long_queue = tuning
    _, waiting, agents, _, ratio, forecast = np.transpose(obs)
    load = ratio * forecast / CALLS_EACH
    short = load + safety * np.sqrt(load) + per_waiting * waiting - agents
    change = np.maximum(np.ceil(short - band_up), 0) + np.minimum(np.floor(short + band_down), 0)
    return {"agents": np.clip(change, -3, 3).astype(int), "divert": 1 * (waiting > long_queue)}


def bound():
    """Every call that must be answered is, by an agent who is never idle."""
    return -(np.exp(0.2**2 / 2) * FORECAST[:96].sum() - LIMIT) * WAGE / CALLS_EACH


gymnasium.register("CallCentre-v0", vector_entry_point=CallCentre)
