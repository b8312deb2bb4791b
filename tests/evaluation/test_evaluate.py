from pathlib import Path

import pytest
from scored_trials import GAMBLE, steady_policy, write_trial

from rl_pareto.evaluation.episodes import Player
from rl_pareto.evaluation.evaluate import evaluate
from rl_pareto.store import trials as store
from rl_pareto.store.archive import archive


def gamble(folder, **fields):
    policy = steady_policy(0.2, std=0.1)
    fields = {
        "env": GAMBLE,
        "engine": "gymnasium",
        "cost_limit": 0.6,
        "cost": 0.5,
        "policy": policy,
    } | fields
    return write_trial(folder, **fields)


def run(folder, **options):
    return evaluate(folder, **{"workers": 1, "progress": False} | options)


@pytest.fixture
def starts(monkeypatch):
    """The number of each episode played. Appending None interrupts the 13th."""
    seen, play = [], Player.play

    def spy(self, policy, seed, stop, start=0):
        if start == 12 and None in seen:
            raise KeyboardInterrupt
        seen.append(start)
        return play(self, policy, seed, stop, start)

    monkeypatch.setattr(Player, "play", spy)
    return seen


def test_other_noises_are_labelled_and_the_trial_is_left_as_it_was(tmp_path):
    trial = gamble(tmp_path)
    before = {file: file.read_bytes() for file in Path(trial.path).iterdir()}
    [row] = run(tmp_path, episodes=300, noises=[0, 0.4])
    scores = {
        s["noise"]: (s["cost"] / s["length"], s["verdict"]) for s in [row, *row["other_noise"]]
    }
    assert scores == {
        None: (pytest.approx(0.05, rel=0.1), "feasible"),
        0: (pytest.approx(0.04), "feasible"),
        0.4: (pytest.approx(0.19, rel=0.1), "infeasible"),
    }
    assert {stored["noise"] for stored in trial.evaluations().values()} == {None, 0, 0.4}
    assert before == {file: file.read_bytes() for file in before}


def test_a_stopped_evaluation_goes_on_to_the_same_scores(tmp_path, starts):
    trial, _ = gamble(tmp_path / "stopped"), gamble(tmp_path / "whole")
    starts.append(None)
    with pytest.raises(KeyboardInterrupt):
        run(trial.path, episodes=20)
    assert trial.evaluations()["gymnasium"]["episodes"] == 12
    starts.clear()
    [twenty], [thirty], [again] = (run(trial.path, episodes=count) for count in (20, 30, 20))
    assert starts == list(range(12, 30))
    assert again == twenty != thirty
    run(tmp_path / "whole", episodes=30)
    assert trial.evaluations() == store.open_trial(tmp_path / "whole").evaluations()


def test_workers_do_not_change_the_scores_and_seeds_do(tmp_path):
    returns = []
    for workers in (1, 2):
        for seed in (0, 1):
            gamble(tmp_path / str(workers), seed=seed)
        rows = run(tmp_path / str(workers), episodes=10, workers=workers)
        returns.append([row["return"] for row in rows])
    assert returns[0] == returns[1]
    assert returns[0][0] != returns[0][1]


def test_episodes_of_another_policy_are_not_extended(tmp_path):
    trial = gamble(tmp_path)
    run(tmp_path, episodes=10)
    trial.finish(steady_policy(0.0), trial.result)
    assert run(tmp_path, episodes=12)[0]["return"] == 0


def test_an_archived_score_is_not_replaced_by_a_smaller_one(tmp_path):
    gamble(tmp_path / "full")
    run(tmp_path / "full", episodes=20)
    [copy] = archive([tmp_path / "full"], tmp_path / "small", policies=True)
    assert run(copy.path, episodes=5)[0]["episodes"] == 5
    assert copy.evaluations()["gymnasium"]["episodes"] == 20


def test_a_trial_without_a_policy_is_skipped_and_shows_no_score(tmp_path):
    gamble(tmp_path)
    gamble(tmp_path, seed=1, policy=None)
    gamble(tmp_path, seed=2, state="failed")
    done, archived, failed = run(tmp_path, episodes=2)
    assert done["episodes"] == 2
    assert "archived" in archived["skipped"] and "return" not in archived
    assert "failed" in failed["skipped"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"episodes": 0}, "between 1 and"),
        ({"episodes": 10**9}, "between 1 and"),
        ({"workers": 0}, "at least 1"),
        ({"noises": [-0.4]}, "standard deviation"),
        ({"noises": [float("nan")]}, "standard deviation"),
        ({"engine": "fast"}, "runs on the gymnasium"),
    ],
)
def test_bad_requests_are_refused(tmp_path, options, message):
    trial = gamble(tmp_path)
    with pytest.raises(ValueError, match=message):
        run(tmp_path, **options)
    assert not trial.evaluations()
