"""Small constrained problems whose optimum SciPy can find."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from scipy.optimize import linprog, minimize
from scipy.stats import expon

WORTH = np.array([1.0, 2.0, 3.0, 4.0])
LENGTH = 10


class Offers(gymnasium.Env):
    """Each step offers one of four prizes. The episode's reward and cost are sums over offers."""

    observation_space = Discrete(len(WORTH))

    def __init__(self, reward_scale=1.0, cost_scale=1.0, fee=0.0):
        self.scales, self.fee = (reward_scale, cost_scale), fee

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.offer = int(self.np_random.random() * len(WORTH))
        return self.offer, {}

    def step(self, action):
        reward, cost, over = self.outcome(action)
        cost += self.fee
        self.offer = int(self.np_random.random() * len(WORTH))
        return self.offer, reward * self.scales[0], over, False, {"cost": cost * self.scales[1]}


class Effort(Offers):
    """Reward grows with effort, cost with its square."""

    action_space = Box(0, 4, (1,))

    def outcome(self, action):
        effort = float(action[0])
        return WORTH[self.offer] * effort, effort**2, False

    @staticmethod
    def optimum(limit):
        spare = {"type": "ineq", "fun": lambda effort: limit - LENGTH * np.mean(effort**2)}
        best = minimize(lambda e: -WORTH @ e, np.ones(4), bounds=[(0, 4)] * 4, constraints=spare)
        return -best.fun * LENGTH / len(WORTH)


class Knapsack(Offers):
    """Take the prize at a cost of 1, or a consolation for free. Episodes end at random."""

    action_space = Discrete(2)
    CONSOLATION = 0.5

    def outcome(self, action):
        over = self.np_random.random() < 1 / LENGTH
        return WORTH[self.offer] if action else self.CONSOLATION, float(action), over

    @classmethod
    def optimum(cls, limit):
        visits = np.full(len(WORTH), LENGTH / len(WORTH))
        best = linprog(-visits * (WORTH - cls.CONSOLATION), [visits], [limit], bounds=(0, 1))
        return LENGTH * cls.CONSOLATION - best.fun


class Shift(gymnasium.Env):
    """Work earns what it costs, so the best return is the limit."""

    observation_space, action_space = Box(0, 1, (1,)), Box(0, 1, (1,))

    def __init__(self, clock, terminates):
        self.clock, self.terminates = clock, terminates

    def reset(self, *, seed=None, options=None):
        self.hour = 0
        return np.zeros(1), {}

    def step(self, action):
        self.hour += 1
        over, obs = self.hour == 16, np.full(1, self.clock * self.hour / 16)
        return obs, action[0], over and self.terminates, over, {"cost": action[0]}


class Furnace(gymnasium.Env):
    """Two burners. Each has its own cost, and `chill` falls as `heat` rises."""

    observation_space, action_space = Box(0, 1, (1,)), Box(0, 3, (2,))

    def reset(self, *, seed=None, options=None):
        return np.zeros(1), {}

    def step(self, action):
        reward, costs = self.outcome(action)
        return np.zeros(1), reward, False, False, {"cost": costs}

    @staticmethod
    def outcome(action):
        first, second = map(float, action)
        costs = {"heat": first**2, "wear": 1000 * second**2, "noise": first + second}
        return first + 2 * second, costs | {"chill": 3 - first}

    @classmethod
    def optimum(cls, limits):
        def spare(action):
            return [1 - LENGTH * cls.outcome(action)[1][name] / limits[name] for name in limits]

        holds = {"type": "ineq", "fun": spare}
        return -LENGTH * minimize(lambda a: -cls.outcome(a)[0], [1, 1], constraints=holds).fun


class Venture(gymnasium.Env):
    """One choice of two stakes. They cost the same on average, but one has an exponential tail."""

    observation_space, action_space = Box(0, 1, (1,)), Box(0, 4, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1), {}

    def step(self, action):
        cost = action[0] + action[1] * self.np_random.exponential()
        return np.zeros(1), np.sqrt(action).sum(), True, False, {"cost": cost}

    @staticmethod
    def optimum(limit, share, kind):
        tail = expon.isf(share) + (kind == "cvar")
        holds = {"type": "ineq", "fun": lambda a: limit - a[0] - tail * a[1]}
        return -minimize(
            lambda a: -np.sqrt(a).sum(), [1, 0.5], bounds=[(1e-6, 4)] * 2, constraints=holds
        ).fun


gymnasium.register("Furnace-v0", Furnace, max_episode_steps=LENGTH)
gymnasium.register("Venture-v0", Venture)
gymnasium.register("Shift-v0", Shift)
gymnasium.register("Effort-v0", Effort, max_episode_steps=LENGTH)
gymnasium.register("Knapsack-v0", Knapsack, max_episode_steps=300)
