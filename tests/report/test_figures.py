import numpy as np
import pytest
from scored_trials import write_trial

from rl_pareto.report.cells import load_cells
from rl_pareto.report.figures import Painter, pareto_front
from rl_pareto.store.curves import thin


def drawn(monkeypatch, folder, kind):
    """The panels of the first figure of this kind."""
    monkeypatch.setattr(Painter, "_picture", lambda self, figure, *rest: figure)
    return next(kind(Painter(load_cells([folder])))).axes


def test_thinning_averages_over_episodes_and_skips_gaps():
    curves = {
        "steps": np.array([1.0, 2, 3, 4, 6, 203]),
        "return": np.array([10, np.nan, 20, np.nan, np.nan, 7]),
        "episodes": np.array([3.0, 0, 1, 0, 0, 2]),
        "cost_spent": np.array([1.0, 2, 3, 4, 5, 6]),
        "cosine": np.full(6, np.nan),
    }
    expected = {"steps": [4, 6, 203], "return": [12.5, np.nan, 7], "cost_spent": [4, 5, 6]}
    np.testing.assert_equal(thin(curves, 200), expected)
    np.testing.assert_equal(thin(thin(curves, 200), 200), expected)


def test_the_front_is_every_point_that_none_dominates():
    costs, returns = np.random.default_rng(0).integers(0, 30, (2, 25)).astype(float)
    points = set(zip(costs, returns, strict=True))
    expected = [p for p in points if not any(q[0] <= p[0] and q[1] >= p[1] for q in points - {p})]
    assert list(zip(*pareto_front(costs, returns), strict=True)) == sorted(expected)


def test_curves_show_finished_seeds_mean_and_spread_and_the_limit(tmp_path, monkeypatch):
    for seed, returns in enumerate([10, 20, 30]):
        write_trial(tmp_path, returns=returns, seed=seed)
    write_trial(tmp_path, returns=900, seed=3, state="failed")
    top, bottom = drawn(monkeypatch, tmp_path, Painter.curves)
    assert top.lines[0].get_xydata()[-1] == pytest.approx([1e7, 20], rel=0.01)
    assert top.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(30, rel=0.01)
    assert [line.get_ydata()[0] for line in bottom.lines if line.get_linestyle() == "--"] == [25]


def test_the_cosine_is_drawn_as_an_angle(tmp_path, monkeypatch):
    write_trial(tmp_path)
    angles = drawn(monkeypatch, tmp_path, Painter.inside)[2].lines[0].get_ydata()
    assert angles[[0, -1]] == pytest.approx([90, 120], abs=0.5)


def test_a_varied_setting_is_drawn_in_order_of_size(tmp_path, monkeypatch):
    for passes, returns in [(10, 3), (2, 1), (4, 2)]:
        write_trial(tmp_path, returns=returns, settings={"passes": passes})
    top, bottom = drawn(monkeypatch, tmp_path, Painter.settings)
    assert [label.get_text() for label in bottom.get_xticklabels()] == ["2", "4", "10"]
    assert list(top.lines[0].get_ydata()) == [1, 2, 3]
