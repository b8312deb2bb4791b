"""A study on Tune: Optuna draws the settings, and ASHA stops the trials that lag.

Neither keeps anything of its own. Both are told again what the study's folders hold.
"""

import json
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import optuna
from optuna import distributions
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from rl_pareto.store import search
from rl_pareto.store.records import Record
from rl_pareto.store.trials import Trial
from rl_pareto.sweep import dispatch
from rl_pareto.sweep.grid import Grid
from rl_pareto.sweep.search.space import Choice, Range, Space
from rl_pareto.sweep.search.study import Study

_RANDOM_TRIALS = 8
"""Before Optuna's model of the space is used."""


def run_study(
    study: Study,
    wanted: int,
    begin: Callable[[Record], Trial],
    grid: Grid,
    token: str,
    listener: dispatch.Listener,
    parallel: int,
) -> None:
    """Go on with its unfinished trials, and draw more until it has `wanted`."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    relay = dispatch.Relay(study.trials, listener)
    ended = [trial for trial in study.trials if trial.has_ended]

    def start(trial: Trial | Record) -> dict[str, Any]:
        if isinstance(trial, Record):
            study.trials.append(trial := begin(trial))
        relay.trials[trial.folder.name] = trial
        return {"trial": dispatch.point(trial, grid)}

    dispatch.run_tune(
        grid,
        {"token": token},
        relay,
        parallel,
        search_alg=_Searcher(study, start),
        scheduler=_Scheduler(ended, relay),
        num_samples=max(wanted, len(study.trials)) - len(ended),
    )


def _distribution(domain: Range | Choice) -> distributions.BaseDistribution:
    if isinstance(domain, Choice):  # Optuna's choices cannot be lists.
        return distributions.CategoricalDistribution([json.dumps(v) for v in domain.extremes])
    if isinstance(domain.low, int):
        return distributions.IntDistribution(domain.low, int(domain.high), log=domain.is_log)
    return distributions.FloatDistribution(domain.low, domain.high, log=domain.is_log)


def _encoded(space: Space, values: dict[str, Any]) -> dict[str, Any]:
    return {k: json.dumps(v) if isinstance(space[k], Choice) else v for k, v in values.items()}


class _Searcher(OptunaSearch):
    def __init__(self, study: Study, start: Callable[[Trial | Record], dict[str, Any]]) -> None:
        self.study, self.start = study, start
        self.unfinished = [trial for trial in study.trials if not trial.has_ended]
        points = [search.drawn(trial) for trial in self.unfinished]
        points += [study.first] if study.first and not study.trials else []
        sampler = optuna.samplers.TPESampler(
            seed=len(study.trials),  # Or a resumed search would draw its first values again.
            n_startup_trials=_RANDOM_TRIALS,
        )
        space = {name: _distribution(domain) for name, domain in study.space.items()}
        super().__init__(space, "merit", "max", [_encoded(study.space, p) for p in points], sampler)
        for trial in (trial for trial in study.trials if trial.has_ended):
            values = _encoded(study.space, search.drawn(trial))
            self.add_evaluated_point(values, search.merit(trial))

    def suggest(self, trial_id: str) -> dict[str, Any]:
        drawn: Any = super().suggest(trial_id)
        if self.unfinished:
            return self.start(self.unfinished.pop(0))
        values = {
            name: json.loads(drawn[name]) if isinstance(own, Choice) else own.tidied(drawn[name])
            for name, own in self.study.space.items()
        }
        number = max(map(search.number, self.study.trials), default=-1) + 1
        return self.start(self.study.record(values, number))

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        """Stopping is ASHA's job."""

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        is_scored = "merit" in (result or {})
        super().on_trial_complete(trial_id, result if is_scored else None, not is_scored)

    def save(self, checkpoint_path: str) -> None:
        pass


class _Scheduler(ASHAScheduler):
    def __init__(self, ended: list[Trial], relay: dispatch.Relay) -> None:
        first, second = search.RUNGS
        factor = second / first
        super().__init__("rung", "merit", "max", 1, first, factor, stop_last_trials=False)  # type: ignore[arg-type]
        self.relay = relay
        for trial in ended:
            earlier: Any = SimpleNamespace(trial_id=trial.record.id)
            self.on_trial_add(None, earlier)  # type: ignore[arg-type]
            for rung in search.rungs_passed(trial):
                result = {"rung": rung, "merit": search.merit_at(trial, rung)}
                super().on_trial_result(None, earlier, result)  # type: ignore[arg-type]

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        decision = super().on_trial_result(tune_controller, trial, result)
        if decision == self.STOP:  # The relay is told next.
            self.relay.stopped.add(str(trial))
        return decision
