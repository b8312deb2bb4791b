"""Score saved policies on held-out episodes, in parallel, keeping whatever has been played."""

import hashlib
import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import joblib
import numpy as np
from joblib.externals.loky.process_executor import TerminatedWorkerError
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from rl_pareto.envs import checks, registry
from rl_pareto.evaluation.episodes import Episodes, Player, block_size
from rl_pareto.evaluation.scores import Evidence, Score, score_record
from rl_pareto.policy import rule
from rl_pareto.policy.policy import Policy
from rl_pareto.policy.rule import Rule
from rl_pareto.seeds import Stream
from rl_pareto.store import provenance
from rl_pareto.store import trials as store
from rl_pareto.store.folder import Location
from rl_pareto.store.records import Part
from rl_pareto.user_code import sources
from rl_pareto.user_code.imports import load_unedited
from rl_pareto.user_code.watchdog import UserCodeError, watching

DEFAULT_EPISODES = {"fast": 500, "reference": 20, "gymnasium": 100}
MOST_EPISODES = 100_000
SAVE_SECONDS = 2.0


@dataclass
class _Evaluation:
    """One policy, on one engine, with one noise."""

    trial: store.Trial
    spec: registry.EnvSpec
    findings: checks.Findings
    noise: float | None
    wanted: int
    played: list[Episodes] = field(default_factory=list)
    saved: int = 0

    def __post_init__(self) -> None:
        self.policy = tested = self.trial.tested()
        if isinstance(tested, Policy) and self.noise is not None:
            self.policy = tested.with_noise(self.noise)
        identity = tested.to_bytes() if isinstance(tested, Policy) else tested.name.encode()
        self.name = self.spec.engine + ("" if self.noise is None else f"-noise{self.noise!r}")
        self.stamp = {
            "policy_sha256": hashlib.sha256(identity).hexdigest(),
            "versions": registry.versions(self.spec) | self.findings.packages,
        }
        evaluations = self.trial.evaluations()
        self.evidence = Evidence(
            np.max(
                [_largest_costs(s) for s in (self.trial.result, *evaluations.values()) if s], axis=0
            ),
            self.trial.record.repeatable and not self.findings.unrepeatable,
        )
        stored = evaluations.get(self.name, {})
        # Episodes of another policy or another version of the environment are not extended.
        if self.stamp.items() <= stored.items():
            self.saved = stored["episodes"]
            if "per_episode" in stored:
                self.played.append(Episodes.from_json(stored["per_episode"]))

    def blocks(self) -> Iterator[tuple[int, int]]:
        """The (start, stop) of each block of episodes still to play."""
        start, width = sum(map(len, self.played)), block_size(self.spec, self.findings.is_vector)
        while start < self.wanted:
            stop = min(start - start % width + width, self.wanted)
            yield start, stop
            start = stop

    def save(self) -> None:
        if sum(map(len, self.played)) > self.saved:
            episodes = Episodes.join(self.played)
            limit = self.trial.record.cost_limit
            record = score_record(episodes, limit, self.spec.engine, self.noise, self.evidence)
            self.trial.write_evaluation(self.name, self.stamp | record)
            self.played, self.saved = [episodes], len(episodes)

    def score(self) -> dict[str, Any]:
        episodes = Episodes.join(self.played)
        evidence = self.evidence.including(episodes.costs)
        score = Score.of(episodes[: self.wanted], self.trial.record.cost_limit, evidence)
        return {"engine": self.spec.engine, "noise": self.noise} | score.to_json()


def _largest_costs(score: dict[str, Any]) -> list[float]:
    return [own["largest_cost"] for own in score["constraints"]]


def evaluate(
    location: Location,
    *,
    engine: str | None = None,
    episodes: int | None = None,
    noises: Sequence[float] = (),
    workers: int | None = None,
    progress: bool = True,
    accept_edit: bool = False,
) -> list[dict[str, Any]]:
    """Evaluate every finished trial of a folder, and store the episodes beside each policy.

    Args:
        engine: by default, the one each trial trained on.
        episodes: for each policy; those stored by an earlier call count towards it.
        noises: action noises to score besides the policy's own; 0 for none.
        workers: processes; by default, one for each core. The scores do not depend on it.
        accept_edit: record that edits to the environment's code since training are harmless.

    Returns:
        Each trial's summary, with this evaluation's scores in place of the final test's and those
        with `noises` under `other_noise`. A trial that was passed over has `skipped`, the reason.
    """
    if episodes is not None and not 1 <= episodes <= MOST_EPISODES:
        raise ValueError(f"Episodes must be between 1 and {MOST_EPISODES:,}, not {episodes:,}.")
    if workers is not None and workers < 1:
        raise ValueError(f"Workers must be at least 1, not {workers}.")
    if not all(0 <= noise < math.inf for noise in noises):
        raise ValueError("A noise is a standard deviation: 0 for none, or a number such as 0.4.")

    rows, plans = [], []
    checked: dict[registry.EnvSpec, checks.Findings | ValueError] = {}
    for trial in store.list_trials(location):
        record, summary = trial.record, trial.summary()
        rows.append({k: v for k, v in summary.items() if k not in trial.outcome})
        try:
            spec = replace(record.env_spec(engine), processes=0)  # `workers` does that here.
            is_rule = isinstance(trial.tested(), Rule)
            findings = _check(spec, record.timeout, checked)
            if accept_edit:
                provenance.accept([trial], "env", findings.code)
            provenance.require_same(trial, "env", findings.code)
            if is_rule:
                require_same_rule(trial, spec, accept_edit)
            wanted = episodes or DEFAULT_EPISODES[spec.engine]
            each_noise = dict.fromkeys([None, *map(float, () if is_rule else noises)])
            plan = [_Evaluation(trial, spec, findings, noise, wanted) for noise in each_noise]
            plans.append((rows[-1], plan))
        except ValueError as error:
            rows[-1]["skipped"] = str(error)
    if not plans:
        raise ValueError(f"Nothing to evaluate. {rows[0]['skipped']}")

    _play_all([evaluation for _, plan in plans for evaluation in plan], workers, progress)
    for row, (own, *others) in plans:
        row |= own.score() | {"other_noise": [other.score() for other in others]}
    return rows


def require_same_rule(
    trial: store.Trial, spec: registry.EnvSpec, accept_edit: bool = False
) -> None:
    record = trial.record
    part: Part = "algorithm" if record.is_rule else "start_from"
    code = rule.check(getattr(record, part), spec, record.timeout)
    if accept_edit:
        provenance.accept([trial], part, code)
    provenance.require_same(trial, part, code)


def _check(
    spec: registry.EnvSpec,
    timeout: float,
    checked: dict[registry.EnvSpec, checks.Findings | ValueError],
) -> checks.Findings:
    """Once for each environment, even one that fails."""
    if spec not in checked:
        try:
            checked[spec] = findings = checks.check(spec, timeout=timeout)
            if findings.unrepeatable:
                logging.getLogger(__name__).warning("%s", findings.unrepeatable)
        except ValueError as error:
            checked[spec] = error
    if isinstance(result := checked[spec], ValueError):
        raise result
    return result


def _play_all(evaluations: list[_Evaluation], workers: int | None, show: bool) -> None:
    jobs = [(evaluation, *block) for evaluation in evaluations for block in evaluation.blocks()]
    if not jobs:
        return
    parallel = joblib.Parallel(min(workers or joblib.cpu_count(), len(jobs)), return_as="generator")
    calls = (
        joblib.delayed(_play)(e.policy, e.spec, e.findings.code, e.trial.record, start, stop)
        for e, start, stop in jobs
    )
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), disable=not show)
    task = bar.add_task("Episodes", total=sum(stop - start for _, start, stop in jobs))
    saved_at = time.monotonic()
    try:
        with bar, closing(parallel(calls)) as results:
            for episodes, (evaluation, _, stop) in zip(results, jobs, strict=True):
                evaluation.played.append(episodes)
                bar.advance(task, len(episodes))
                if stop == evaluation.wanted or time.monotonic() - saved_at > SAVE_SECONDS:
                    evaluation.save()
                    saved_at = time.monotonic()
    except TerminatedWorkerError as error:
        raise UserCodeError(f"The environment ended the process that played it. {error}") from None
    finally:
        _close_player()
        for evaluation in evaluations:
            evaluation.save()


_players: dict[registry.EnvSpec, Player] = {}
"""A process keeps its latest environment open: the reference engine takes seconds to start."""


def _play(
    policy: Policy | Rule,
    spec: registry.EnvSpec,
    code: sources.Digests,
    record: store.Record,
    start: int,
    stop: int,
) -> Episodes:
    own = {module for digests in record.code.values() for module in digests}
    with watching(own.union(code), record.timeout):
        if spec not in _players:
            _close_player()
            load_unedited(spec.id, code, spec.engine == "reference")
            _players[spec] = Player(spec)
        seed = Stream.EVALUATION.of(record.seed)
        return _players[spec].play(policy, seed, stop, start)


def _close_player() -> None:
    if _players:
        _players.popitem()[1].close()
