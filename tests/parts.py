"""The parts of a method, built without Ray."""

import numpy as np
from gymnasium.spaces import Box

from rl_pareto import config_for, method
from rl_pareto.algorithms.resolve import settings_for
from rl_pareto.envs.registry import resolve


def settings(name="control", **changes):
    return settings_for(name, resolve("SafetyPointGoal1-v0"), 10**7, changes)


def combiner(name, **changes):
    return method(name).build(settings(name, **changes))[1]


def learner(actions, obs_shape=(1,), name="control", learner_class=None, **changes):
    config = config_for(name).environment("ConstrainedCartPole-v0").debugging(seed=0)
    config.training(total_steps=10**5, **changes).learners(learner_class=learner_class).validate()
    return config.build_learner(
        spaces={"default_policy": (Box(-np.inf, np.inf, obs_shape), actions)}
    )
