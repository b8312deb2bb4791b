"""Where an engine's defaults differ from those that the parts declare, which are the fast one's."""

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

GYMNASIUM: dict[str, Any] = {
    **_DEAR_STEPS,
    "bootstrap_truncation": False,
    "num_envs_per_env_runner": 16,
    "rollout_fragment_length": 64,
    "lr": 2e-3,
    "std_lr_factor": 4,
    "candidates": 12,
}

REFERENCE: dict[str, Any] = {
    **_DEAR_STEPS,
    "num_envs_per_env_runner": 4,
    "rollout_fragment_length": 1000,
    "lr": 1e-3,
    "std_lr_factor": 1,
    "candidates": 4,
    "test_share": 0.05,
}
