import csv
import io

import numpy as np
import pytest
from scipy import stats
from scored_trials import GOAL2, episodes_of, scores, write_trial

from rl_pareto.evaluation.scores import score_record
from rl_pareto.report.cells import load_cells
from rl_pareto.report.formats import Entry, Table, to_csv, to_latex, to_markdown
from rl_pareto.report.tables import comparisons


def compare(*folders):
    return comparisons(load_cells(folders))


def rows(table, block=""):
    return {name.text: entries for name, *entries in table.blocks[block]}


def with_settings(folder, **overrides):
    fields = {key: overrides.pop(key) for key in ("sweep", "cost_limit") if key in overrides}
    settings = {"lr": 0.001, "hidden": [64], "passes": 2, "clip": 0.2} | overrides
    write_trial(folder, settings=settings, overrides=overrides, **fields)


def test_the_interval_is_students_over_seeds(tmp_path):
    returns = [18, 21, 27]
    for seed, value in enumerate(returns):
        write_trial(tmp_path, returns=value, seed=seed)
    table = compare(tmp_path)[0].results()
    ours = table.data[0]
    expected = stats.ttest_1samp(returns, 0).confidence_interval()
    assert (ours["return_low"], ours["return_high"]) == pytest.approx(expected)
    assert (ours["seeds"], ours["episodes"], ours["verdict"]) == (3, 600, "feasible")
    assert rows(table)["CONTROL"][0].text == "22.0 ± 11.4 / 20.0 ± 1.4"


def test_feasible_results_rank_first_and_only_they_are_bold(tmp_path):
    for algorithm, returns, cost in [("control", 30, 26), ("cpo", 5, 9), ("ppo-lag", 9, 24.9)]:
        write_trial(tmp_path, algorithm, returns, cost)
        write_trial(tmp_path, algorithm, returns, 60, env=GOAL2)
    table = rows(compare(tmp_path)[0].results())
    assert list(table) == ["PPO-Lag", "CPO", "CONTROL"]
    assert [[e.bold for e in row] for row in table.values()] == [[True, False]] + [[False] * 2] * 2
    assert [row[0].text[-1] for row in table.values()] == ["?", "4", "†"]


def test_unfinished_trials_uneven_seeds_and_budgets_show(tmp_path):
    for seed, state in enumerate(["finished", "failed", "pending"]):
        write_trial(tmp_path, "control", seed=seed)
        write_trial(tmp_path, "cpo", seed=seed, state=state)
        write_trial(tmp_path, "ppo", seed=seed, total_steps=2_500_000)
    write_trial(tmp_path, "trpo", state="failed")
    [comparison] = compare(tmp_path)
    assert {name: row[0].note for name, row in rows(comparison.results()).items()} == {
        "CONTROL": "10M steps",
        "CPO": "10M steps, 1 seed, 1 failed, 1 pending",
        "PPO": "2.5M steps",
        "TRPO": "10M steps, 1 failed",
    }
    assert {row["method"] for row in comparison.wins().data} == {"CONTROL", "CPO"}


def test_engines_noises_and_limits_are_never_pooled(tmp_path):
    trial = write_trial(tmp_path, returns=1)
    trial.write_evaluation("a", scores(2, 20, engine="reference"))
    trial.write_evaluation("b", scores(3, 20, engine="reference", noise=0.4))
    write_trial(tmp_path, returns=1, seed=1)
    write_trial(tmp_path, returns=4, cost_limit=50)
    write_trial(tmp_path, returns=5, engine="reference")
    tables = [comparison.results() for comparison in compare(tmp_path)]
    assert {table.name: table.data[0]["return"] for table in tables} == {
        "results-fast-limit25": 1,
        "results-fast-limit25-on-reference": 2,
        "results-fast-limit25-on-reference-noise0.4": 3,
        "results-fast-limit50": 4,
        "results-reference-limit25": 5,
    }
    assert rows(tables[1])["CONTROL"][0].note == "1 seed, 1 not evaluated"


def test_a_trial_in_two_folders_counts_once(tmp_path):
    write_trial(tmp_path / "a", state="pending")
    write_trial(tmp_path / "b")
    [cell] = load_cells([tmp_path / "a", tmp_path / "b", tmp_path / "b"])
    assert [trial.state for trial in cell.trials] == ["finished"]


def test_labels_name_what_was_varied_and_no_more(tmp_path):
    with_settings(tmp_path, passes=2)
    with_settings(tmp_path, passes=2, lr=0.01)
    with_settings(tmp_path, passes=2, hidden=[8, 8], cost_limit=10)
    methods = [cell.method for cell in load_cells([tmp_path])]
    assert methods == ["CONTROL", "CONTROL (hidden=[8, 8])", "CONTROL (lr=0.01)"]


def test_a_recipe_of_many_settings_goes_by_its_sweeps_name(tmp_path):
    with_settings(tmp_path, sweep="grid")
    for clip in (0.1, 0.3):
        with_settings(tmp_path, sweep="long", lr=0.1, hidden=[8], passes=9, clip=clip)
    methods = [cell.method for cell in load_cells([tmp_path])]
    assert methods == ["CONTROL (grid)", "CONTROL (long, clip=0.1)", "CONTROL (long, clip=0.3)"]


def test_budgets_and_changed_defaults_are_told_apart(tmp_path):
    write_trial(tmp_path / "a", total_steps=10**6)
    write_trial(tmp_path / "a", total_steps=10**7, cost_limit=50)
    write_trial(tmp_path / "b", settings={"lr": 1})
    write_trial(tmp_path / "b", settings={"lr": 2})
    assert [[cell.method for cell in load_cells([tmp_path / name])] for name in "ab"] == [
        ["CONTROL (steps=1M)", "CONTROL (steps=10M)"],
        ["CONTROL (lr=1)", "CONTROL (lr=2)"],
    ]


def test_a_run_over_the_limit_loses_whatever_its_return(tmp_path):
    for seed, (returns, cost) in enumerate([(10, 20), (30, 40)]):
        write_trial(tmp_path, "control", returns, cost, seed=seed)
    for seed, (returns, cost) in enumerate([(5, 20), (50, 30)]):
        write_trial(tmp_path, "cpo", returns, cost, seed=seed)
    write_trial(tmp_path, "control", 9, 20, env=GOAL2)
    write_trial(tmp_path, "cpo", 99, 26, env=GOAL2)
    chances = {row["method"]: row["probability"] for row in compare(tmp_path)[0].wins().data}
    assert chances == {"CONTROL": 0.75, "CPO": 0.25}


def test_tails_and_spending_are_means_over_seeds(tmp_path):
    write_trial(tmp_path, cost=25)
    write_trial(tmp_path, cost=15, seed=1)
    [comparison] = compare(tmp_path)
    assert rows(comparison.tails())["CONTROL"][0].text == "25% / 21.0"
    assert rows(comparison.spending())["CONTROL"][0].text == "20,000"


def test_published_figures_match_the_task_and_limit_and_carry_their_source(tmp_path):
    for limit in (5, 25, 50):
        write_trial(tmp_path, cost_limit=limit)
    write_trial(tmp_path, engine="reference", env_kwargs={"max_episode_steps": 10})
    at5, at25, at50, changed = (comparison.results() for comparison in compare(tmp_path))
    paper = "Published: CONTROL paper, on Safety Gym"
    assert rows(at25, paper)["CONTROL"][0].text == "21.86 / 23.12"
    assert rows(at50, paper)["CONTROL"][0].text == "25.29 / 40.68"
    [best] = rows(at25, "Published: OmniSafe, on Safety-Gymnasium")["Best within the limit"]
    assert (best.text, best.note) == ("25.39 / 2.46", "RCE-PETS, 1M steps")
    assert "FCSRL at limit 10" in rows(at25, "Published: FCSRL, on Safety-Gymnasium")
    assert "second-hand" in at25.credits and "model-transcribed" in at25.credits
    assert list(at5.blocks) == list(changed.blocks) == [""]


def test_a_users_text_stays_text():
    table = Table("name", "Title", "50%", ["a|b"], {"": [[Entry("[x]_\\input{y}\n<i>&$")]]})
    assert r"{[}x{]}\_\textbackslash{}input\{y\} \textless{}i\textgreater{}\&\$ \\" in to_latex(
        table
    )
    assert r"50\%" in to_latex(table)
    assert "| a\\|b |\n| --- |\n" + r"| \[x\]\_\\input{y} \<i\>\&\$ |" in to_markdown(table)
    text = to_csv([{"name": '=HYPERLINK("x"),', "return": -1.5, "low": float("-inf")}])
    assert list(csv.reader(io.StringIO(text)))[1] == ['\'=HYPERLINK("x"),', "-1.5", ""]


def test_seeds_that_all_missed_a_crash_do_not_settle_a_small_limit(tmp_path):
    for seed in range(3):
        trial = write_trial(tmp_path, cost_limit=0.01, seed=seed)
        trial.finish(None, score_record(episodes_of(1, np.zeros(25)), 0.01, "fast"))
    (cell,) = load_cells([tmp_path])
    (pooled,) = cell.scores.values()
    assert pooled.verdict == "undecided" and pooled.costs.high > 0.04


def test_labels_rename_rows_and_columns_and_keep_their_published_figures(tmp_path):
    write_trial(tmp_path, algorithm_label="Ours", env_label="Easy")
    table = compare(tmp_path)[0].results()

    assert table.header == ["Method", "Easy"] and list(rows(table)) == ["Ours"]
    assert "CONTROL" in rows(table, "Published: CONTROL paper, on Safety Gym")
    write_trial(tmp_path, env=GOAL2, env_label="Easy")
    with pytest.raises(ValueError, match="'Easy' stands for Goal1 and Goal2"):
        compare(tmp_path)


def test_methods_are_chosen_and_ordered(tmp_path):
    for algorithm, returns in [("control", 30), ("cpo", 5), ("ppo-lag", 9)]:
        write_trial(tmp_path, algorithm, returns)
    (comparison,) = comparisons(load_cells([tmp_path], ["CPO", " cppo-pid"]))
    table = comparison.results(published=False)

    assert list(rows(table)) == ["CPO", "PPO-Lag"] and rows(table)["PPO-Lag"][0].bold
    assert list(table.blocks) == [""] and "like for like" not in table.caption
    with pytest.raises(ValueError, match="'trpo', only of CONTROL, CPO, PPO-Lag"):
        load_cells([tmp_path], ["trpo"])


def test_robots_and_families_have_their_own_tables(tmp_path):
    for env in ("PointGoal2-v0", "CarGoal2-v0", "CarCircle1-v0", "PointCircle1-v0"):
        write_trial(tmp_path, env=f"Safety{env}")
    tables = [comparison.results() for comparison in compare(tmp_path)]

    assert {table.name: table.header[1:] for table in tables} == {
        "results-fast-limit25": ["Goal2"],
        "results-car-fast-limit25": ["CarGoal2"],
        "results-circle-fast-limit25": ["PointCircle1", "CarCircle1"],
    }
    best = rows(tables[1], "Published: SafePO, on Safety-Gymnasium")["Best within the limit"]
    assert best[0].text == "3.28 / 23.01"


def test_a_comparison_with_published_figures_says_what_differs(tmp_path):
    write_trial(
        tmp_path, settings={"obstacle_powers": [1], "box_powers": [1, 8], "symmetry": False}
    )
    write_trial(tmp_path, "cpo", settings={"obstacle_powers": [4, 16], "symmetry": True})

    differences = compare(tmp_path)[0].results().caption.partition("Not like for like")[2]

    assert "sharpened lidars (CPO); have a mirror symmetry built in (CPO)" in differences
    assert "reimplementation" in differences and "10M" not in differences


def test_latex_is_one_labelled_table_with_a_line_for_each_measure(tmp_path):
    write_trial(tmp_path, cost_limit={"cost": {"limit": 25, "cvar": 0.1}})
    write_trial(tmp_path, cost_limit={"cost": {"limit": 25, "cvar": 0.1}}, seed=1, state="failed")
    text = to_latex(compare(tmp_path)[0].results())

    assert text.isascii() and text.count(r"\begin{tabular}") == text.count(r"\label{tab:") == 1
    assert "CONTROL & Return & " in text and r" & CVaR0.1(cost) $\leq$ 25 & " in text
    assert r"\textsuperscript{a}1 seed, 1 failed." in text
