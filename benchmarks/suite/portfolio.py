"""A desk that trades three correlated assets for 60 days, on forecasts that fade.

An action is the three positions to hold, in thousands of euros. The reward is the day's profit,
after the spread and the market's impact. The cost adds up to the quarter's deepest drawdown.
"""

import gymnasium
import numpy as np
from gymnasium import spaces
from plant import Plant, unbounded

LARGEST, FADING, FORECAST_SIZE, SPREAD, IMPACT = 100.0, 0.9, 0.004, 0.001, 2e-5
VOLATILITY = np.array([0.008, 0.012, 0.016])
COVARIANCE = (0.4 + 0.6 * np.eye(3)) * np.outer(VOLATILITY, VOLATILITY)
MIXING, PRECISION = np.linalg.cholesky(COVARIANCE).T, np.linalg.inv(COVARIANCE)
LIMIT = {"cost": {"limit": 8, "cvar": 0.1}}


class Portfolio(Plant):
    steps = 60
    # three forecasts of the day's return, three positions, the drawdown, the day
    single_observation_space = unbounded(8)
    single_action_space = spaces.Box(-LARGEST, LARGEST, (3,), np.float32)

    def begin(self, rng, n):
        self.forecast, self.held = rng.normal(0, FORECAST_SIZE, (n, 3)), np.zeros((n, 3))
        self.drawdown, self.deepest = np.zeros(n), np.zeros(n)

    def observe(self):
        return *self.forecast.T, *self.held.T, self.drawdown, self.t

    def advance(self, actions, rng, n):
        trade, self.held = np.abs(actions - self.held), np.array(actions, float)
        returns = self.forecast + rng.standard_normal((n, 3)) @ MIXING
        profit = (self.held * returns - trade * (SPREAD + IMPACT * trade)).sum(1)
        news = rng.normal(0, FORECAST_SIZE * np.sqrt(1 - FADING**2), (n, 3))
        self.forecast = FADING * self.forecast + news
        self.drawdown = np.maximum(self.drawdown - profit, 0)
        deeper = np.maximum(self.drawdown - self.deepest, 0)
        self.deepest = self.deepest + deeper
        return profit, {"cost": deeper}


def markowitz(obs, tuning=(5.546, 0.355, 0.112)):
    """Trade part of the way to the mean-variance positions, which shrink in a drawdown."""
    appetite, speed, caution = tuning
    forecast, held, drawdown = obs[..., :3], obs[..., 3:6], obs[..., 6:7]
    aim = appetite * np.maximum(1 - caution * drawdown, 0) * (forecast @ PRECISION)
    return np.clip(held + speed * (aim - held), -LARGEST, LARGEST)


def bound():
    """The largest position on every forecast, with no limit and no cost of trading."""
    return Portfolio.steps * 3 * LARGEST * FORECAST_SIZE * np.sqrt(2 / np.pi)


gymnasium.register("Portfolio-v0", vector_entry_point=Portfolio)
