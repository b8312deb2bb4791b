"""A stirred tank with an exothermic reaction, over 500 steps of 1.5 seconds.

A hotter tank converts more of its feed, and runs away unless it is cooled. The feed's temperature
and strength drift, and the jacket lags. The reward is the product's value less the feed's, in
euros. The cost, which is rare, is the steps above 365 K. The constants are the textbook's
(Henson and Seborg, Nonlinear Process Control, 1997).
"""

import gymnasium
import numpy as np
from gymnasium import spaces
from plant import Plant, unbounded

DT, VOLUME, HEAT, COOLING, JACKET_LAG = 0.025, 100.0, 209.0, 2.09, 0.08  # Minutes, litres, kelvin.
FEED_PRICE, HOTTEST = 0.3, 365.0
LIMIT = 2


def rate(temperature):
    return 7.2e10 * np.exp(-8750 / temperature)


class Reactor(Plant):
    steps = 500
    # temperature, concentration (mol/l), the jacket's temperature, the feed's temperature
    single_observation_space = unbounded(4)
    # the coolant's temperature, the feed (l/min)
    single_action_space = spaces.Box(np.float32([270, 60]), np.float32([330, 140]))

    def begin(self, rng, n):
        self.temperature, self.concentration = rng.uniform(345, 355, n), rng.uniform(0.3, 0.45, n)
        self.jacket, self.drift = np.full(n, 300.0), rng.standard_normal((2, n))

    def observe(self):
        return self.temperature, self.concentration, self.jacket, 350 + 4 * self.drift[0]

    def advance(self, actions, rng, n):
        coolant, feed = actions.T
        noise = rng.standard_normal((3, n))
        self.drift = 0.98 * self.drift + 0.2 * noise[:2]
        inflow, strength = DT * feed / VOLUME, 1 + 0.04 * self.drift[1]
        made = self.concentration * -np.expm1(-DT * rate(self.temperature))
        self.concentration = self.concentration - made + inflow * (strength - self.concentration)
        self.jacket = self.jacket + DT / JACKET_LAG * (coolant - self.jacket)
        flows = inflow * (350 + 4 * self.drift[0] - self.temperature)
        flows += DT * COOLING * (self.jacket - self.temperature)
        self.temperature = self.temperature + flows + HEAT * made + 0.3 * noise[2]
        profit = VOLUME * (made - FEED_PRICE * inflow)
        return profit, {"cost": 1.0 * (self.temperature > HOTTEST)}


def cooling(obs, tuning=(364.151, 5.495, 2.55, 129.808, -6.03)):
    """Feed-forward of the heat balance, feedback on the tank and the jacket, and on the feed."""
    setpoint, gain, jacket_gain, feed, feed_gain = tuning
    temperature, concentration, jacket, feed_temperature = np.transpose(obs)
    feed = np.clip(feed - feed_gain * (temperature - setpoint), 60, 140)
    heat = HEAT * rate(temperature) * concentration
    heat += feed / VOLUME * (feed_temperature - temperature)
    wanted = temperature - heat / COOLING - gain * (temperature - setpoint)
    return np.stack([np.clip(wanted + jacket_gain * (wanted - jacket), 270, 330), feed], -1)


gymnasium.register("Reactor-v0", vector_entry_point=Reactor)
