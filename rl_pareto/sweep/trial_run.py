"""One trial, from wherever its folder says it stands to its tested policy."""

import math
import os
import time
from dataclasses import replace
from typing import Any

import numpy as np

from rl_pareto.algorithms.resolve import declared_for
from rl_pareto.policy.rule import Rule
from rl_pareto.rllib.methods import config_for
from rl_pareto.store import lease, search
from rl_pareto.store import trials as store
from rl_pareto.store.trials import Progress, Trial
from rl_pareto.tracking import tensorboard
from rl_pareto.user_code import secrets

SAVE_SECONDS = 3.0
"""The least time between checkpoints."""
SAVE_SHARE = 0.01
"""Slow storage gets fewer checkpoints, so that they take this share of the time..."""
MAX_SAVE_SECONDS = 60.0
"""...up to this interval."""

_LEARNER = "algorithm/"


class TrialRun:
    """The checkpoint holds the curves too, and is written first.

    So whatever else is in the folder can be rebuilt from it, and no row is ever taken back.
    """

    def __init__(self, trial: Trial, token: str) -> None:
        self.trial, self.token = trial, token
        self.rows: list[list[float]] = []
        self.columns: list[str] = []
        self.seconds: list[float] = []
        self.warnings = list(trial.progress.warnings)
        self.trained = False
        self.interval = 0.0  # The first row shows at once.
        self.published = 0
        self.stored_blocks: set[int] = set()
        self.head_start = 0.0  # Seconds spent on imitation, which count with the first row's.

        lease.check(trial.folder.parent, token)
        trial.folder.delete_partial_files()
        trial.folder.delete(store.TRACEBACK)
        trial.write_progress(replace(trial.progress, state="running", error=None, driver=token))
        saved, record = trial.checkpoint(), trial.record
        # An earlier format recorded every setting, whether the method used it or not.
        used = declared_for(record.algorithm, record.env_spec(), record.settings)
        self.algorithm: Any = (
            config_for(record.algorithm)
            .environment(record.env, env_config=secrets.portable(record.env_kwargs))
            .training(
                engine=record.engine,
                cost_limit=record.cost_limit,
                total_steps=record.total_steps,
                timeout=record.timeout,
                repeatable=record.repeatable,
                **{name: value for name, value in record.settings.items() if name in used},
            )
            .debugging(seed=record.seed)
            .build_algo()
        )
        try:
            rule = Rule(record.rule, self.algorithm.config.env_spec) if record.rule else None
            if saved:
                self._restore(saved)
                self.algorithm.rule = rule
            elif record.start_from:
                start = time.perf_counter()
                self.algorithm.start_from(rule or trial.policy(store.START_POLICY))
                self.head_start = time.perf_counter() - start
        except BaseException:
            self.close()
            raise

    def advance(self) -> None:
        """Train until the next checkpoint or, after the last, choose the policy and test it."""
        if self.trained:
            return self._finish()
        deadline = time.perf_counter() + self.interval
        # A search judges its trials at its rungs.
        rungs = [rung * self.trial.record.total_steps for rung in search.RUNGS]
        ahead = [
            at for at in rungs if self.trial.record.searched and at > self.trial.progress.steps
        ]
        while True:
            start = time.perf_counter()
            result = self.algorithm.train()
            self.seconds.append(time.perf_counter() - start + self.head_start * (not self.rows))
            self._add_row(result["curve"])
            self.trained = bool(result["done"])
            is_at_rung = ahead and self.algorithm.steps >= ahead[0]
            if self.trained or is_at_rung or time.perf_counter() >= deadline:
                break
        start = time.perf_counter()
        self._save()
        cost = time.perf_counter() - start
        interval = min(max(SAVE_SECONDS, cost / SAVE_SHARE), MAX_SAVE_SECONDS)
        self.interval = float(os.environ.get("RL_PARETO_CHECKPOINT_SECONDS", interval))

    def close(self) -> None:
        self.algorithm.stop()

    def _add_row(self, values: dict[str, float]) -> None:
        if new := [name for name in values if name not in self.columns]:
            self.columns += new
            self.rows = [row + [math.nan] * len(new) for row in self.rows]
        self.rows.append([values.get(name, math.nan) for name in self.columns])

    def _save(self) -> None:
        arrays = {_LEARNER + name: array for name, array in self.algorithm.snapshot().items()}
        ours = {name: np.array(getattr(self, name)) for name in _STATE}
        blocks = None
        if "replay_size" in self.algorithm.settings:  # Only further training needs the buffer.
            blocks = {} if self.trained else self.algorithm.replay_blocks(self.stored_blocks)
        lease.check(self.trial.folder.parent, self.token)
        self.trial.write_checkpoint(arrays | ours, blocks)
        self.stored_blocks = set(blocks or ())
        self._publish()

    def _restore(self, saved: dict[str, np.ndarray]) -> None:
        self.algorithm.load_snapshot(
            {key.removeprefix(_LEARNER): a for key, a in saved.items() if key.startswith(_LEARNER)},
            self.trial.replay_blocks(saved),
        )
        self.stored_blocks = set(saved.get(store.REPLAY, ()))
        for name in _STATE:
            setattr(self, name, saved[name].tolist())
        self._publish()

    def _publish(self) -> None:
        curves = dict(zip(self.columns, np.array(self.rows, float).T, strict=True))
        self.trial.write_curves(curves)
        tensorboard.write(self.trial.folder, curves, self.seconds, since=self.published)
        self.published = len(self.rows)
        keys = [f"{own.kind}/{own.name}" for own in self.trial.record.limits]
        self.trial.write_progress(
            Progress(
                state="running",
                steps=int(curves["steps"][-1]),
                train_seconds=round(math.fsum(self.seconds), 3),
                train_return=_latest(curves["return"]),
                train_cost=_latest(curves["cost"]),
                train_values=[_latest(curves[key]) for key in keys if key in curves],
                warnings=self.warnings,
                driver=self.token,
            )
        )

    def _finish(self) -> None:
        policy, result = self.algorithm.final_policy()
        lease.check(self.trial.folder.parent, self.token)
        self.trial.finish(None if isinstance(policy, Rule) else policy, result)


_STATE = ("columns", "rows", "seconds", "warnings", "trained")


def _latest(column: np.ndarray) -> float | None:
    known = column[np.isfinite(column)]
    return float(known[-1]) if len(known) else None
