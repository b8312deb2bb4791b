"""Where an engine's defaults, for a budget of steps, differ from those that the parts declare."""

from typing import Any

import numpy as np

Defaults = dict[str, Any]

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


def _following(steps: int, budgets: tuple[float, ...], table: dict[str, tuple]) -> Defaults:
    """Each row's value at this budget: geometric between the columns, and level beyond them."""
    defaults = {}
    for name, row in table.items():
        value = np.exp(np.interp(np.log(steps), np.log(budgets), np.log(row)))
        defaults[name] = round(value) if isinstance(row[0], int) else float(f"{value:.3g}")
    return defaults


def fast(steps: int) -> Defaults:
    """A longer run gets larger rollouts rather than more of them, and noise that lasts."""
    table = {
        "num_envs_per_env_runner": (64, 192),
        "minibatch_size": (1000, 2000),
        "std_lr_factor": (0.35, 0.2),
    }
    return _following(steps, (10e6, 30e6), table)


def circle(steps: int) -> Defaults:
    """The best path grazes the lines, so cost turns on small moves: take small steps, and look."""
    return {
        "num_envs_per_env_runner": 32,
        "rollout_fragment_length": 250,
        "rollouts_per_iteration": 2,
        "lr": 7e-4,
        "final_lr_fraction": 0.02,
        "std_lr_factor": 2,
        "final_std": 0.04,
        "band_kp": 0.2,
        "band_ki": 0.01,
        "pid_kp": 0.6,
        "pid_ki": 0.035,
    }


def gymnasium(steps: int) -> Defaults:
    """For a problem of which nothing is known, and whose episodes' totals are what count."""
    table = {
        "num_envs_per_env_runner": (16, 16, 96),
        "rollout_fragment_length": (16, 64, 192),
        "minibatch_size": (64, 250, 512),
        "num_epochs": (4, 4, 2),
        "critic_epochs": (4, 4, 2),
        "critic_lr": (1e-3, 1e-3, 2e-3),
        "std_lr_factor": (4.0, 4.0, 1.0),
    }
    always = {
        "bootstrap_truncation": False,
        "gamma": 1.0,
        "gae_lambda": 0.9,
        "critic_recalls_start": True,
        "final_std": 0.04,
        "normaliser_share": 0.3,
        "debias_horizon": 50,
        "reward_floor": 0.25,
        "candidates": 12,
    }
    return _DEAR_STEPS | always | _following(steps, (10e3, 100e3, 10e6), table)


def reference(steps: int) -> Defaults:
    return _DEAR_STEPS | {
        "num_envs_per_env_runner": 4,
        "rollout_fragment_length": 1000,
        "lr": 1e-3,
        "std_lr_factor": 1,
        "candidates": 4,
        "test_share": 0.05,
    }


def velocity(steps: int) -> Defaults:
    return reference(steps) | {
        "num_envs_per_env_runner": 16,
        "rollout_fragment_length": 250,
        "minibatch_size": 500,
        "num_epochs": 5,
        "critic_epochs": 5,
        "gae_lambda": 0.95,
        "lr": 6e-4,
        "band_kp": 0.2,
        "band_ki": 0.02,
        "pid_kp": 0.6,
        "pid_ki": 0.07,
        "candidates": 8,
    }


def replayed(engine: str, steps: int) -> Defaults:
    """For an off-policy method. A larger budget learns less from each step."""
    table = {
        "num_envs_per_env_runner": (2, 2, 4, 32),
        "rollouts_per_iteration": (2, 16, 32, 32),
        "updates_per_step": (1.0, 1.0, 0.5, 0.05),
        "replay_start": (300, 3000, 5000, 20_000),
        "minibatch_size": (128, 128, 128, 256),
    }
    always: Defaults = {
        "rollout_fragment_length": 32,
        "gamma": 0.99,
        "hidden": (128, 128),
        "critic_hidden": (128, 128),
        "initial_std": 0.4,
        "lr": 1e-3,
        "critic_lr": 1e-3,
        "std_lr_factor": 1,
        "final_std": 0.04,
        "initial_drive": 0,
        "normaliser_share": 1.0,
        "cost_window": 10,
        "band_kp": 0.1,
        "band_ki": 0.05,
        "pid_kp": 0.3,
        "pid_ki": 0.15,
        "cost_margin": 4,
        "min_cost_margin": 0.05,
        "reward_floor": 0.25,
        "candidates": 6,
    }
    defaults = always | _following(steps, (10e3, 250e3, 1e6, 10e6), table)
    if engine == "fast":  # One step moves these robots very little.
        defaults |= {"n_steps": 8, "updates_per_step": defaults["updates_per_step"] / 2}
    return defaults
