"""The results and policies that the repository carries still open, and still hold."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from rl_pareto import pretrained
from rl_pareto.envs.navigation.tasks import TASKS
from rl_pareto.envs.registry import resolve
from rl_pareto.evaluation.episodes import run_episodes
from rl_pareto.store.trials import list_trials

RESULTS = Path(__file__).parents[2] / "results"


@pytest.mark.parametrize("env_id", TASKS)
def test_a_shipped_policy_scores_as_its_trial_recorded(env_id):
    (trial,) = (
        trial
        for folder in ("control", "car", "circle")
        for trial in list_trials(RESULTS / folder)
        if (trial.record.env, trial.record.cost_limit, trial.record.seed) == (env_id, 25, 1)
    )

    episodes = run_episodes(pretrained(env_id), resolve(env_id), 50, np.random.SeedSequence(0))

    for name, values in (("return", episodes.returns), ("cost", episodes.costs)):
        error = trial.result[f"{name}_std"] / np.sqrt(len(values))
        assert values.mean() == pytest.approx(trial.result[name], abs=4 * error)


def test_a_task_with_no_shipped_policy_is_named():
    with pytest.raises(ValueError, match="only for SafetyCarButton1-v0"):
        pretrained("SafetyAntGoal1-v0")


def test_the_results_page_holds_the_tables_of_the_summaries():
    script = runpy.run_path(str(RESULTS.parent / "scripts/results_page.py"))
    page = script["PAGE"].read_text()
    emptied, tables = re.subn(r"(?<= -->\n)\*\*.*?(?=<!-- end -->)", "", page, flags=re.S)

    assert tables
    assert script["refreshed"](emptied) == page
