"""Where the defaults differ from `Settings`, which holds those of the fast engine."""

from typing import Any

# Where steps are dear, runs are short: update sooner, and work harder on each step.
_DEAR_STEPS = {
    "initial_drive": 0,
    "gamma": 0.99,
    "rollouts_per_iteration": 1,
    "minibatch_size": 250,
    "num_epochs": 4,
    "critic_epochs": 4,
    "critic_lr": 1e-3,
    "band_kp": 0.4,
    "band_ki": 0.035,
    "pid_kp": 1.2,
    "pid_ki": 0.12,
    "cost_margin": 4,
    "min_cost_margin": 0.05,
}

ENGINE_DEFAULTS: dict[str, dict[str, Any]] = {
    "fast": {},
    "gymnasium": {
        **_DEAR_STEPS,
        "bootstrap_truncation": False,
        "num_envs_per_env_runner": 16,
        "rollout_fragment_length": 64,
        "lr": 2e-3,
        "std_lr_factor": 4,
        "candidates": 12,
    },
    "reference": {
        **_DEAR_STEPS,
        "num_envs_per_env_runner": 4,
        "rollout_fragment_length": 1000,
        "lr": 1e-3,
        "std_lr_factor": 1,
        "candidates": 4,
        "test_share": 0.05,
    },
}

# A trust region takes one step a rollout, and needs more samples for it.
TRUST_REGION_DEFAULTS: dict[str, dict[str, Any]] = {
    "fast": {"rollout_fragment_length": 250, "rollouts_per_iteration": 2},
    "gymnasium": {},
    "reference": {},
}

NO_PRIORS = {"symmetry": False, "obstacle_powers": (1,), "box_powers": (1,), "initial_drive": 0}
