import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from scored_trials import write_trial

from rl_pareto.envs.navigation.tasks import TASKS
from rl_pareto.report.cells import load_cells
from rl_pareto.report.figures import Painter, pareto_front, pictures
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


@pytest.mark.parametrize("width", [3.25, 5.5])
def test_a_figure_fits_a_page_with_legible_text_and_says_when_an_axis_is_logarithmic(
    tmp_path, monkeypatch, width
):
    for env in list(TASKS)[:6]:
        write_trial(tmp_path, env=env)
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))

    pictures(load_cells([tmp_path]), Painter.curves, width)

    figure = figures[0]
    assert figure.get_figwidth() == width and figure.get_figheight() < 8.5
    assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) >= 7
    logarithmic = [panel.get_ylabel() for panel in figure.axes if panel.get_yscale() != "linear"]
    assert set(logarithmic) == {"Cost (log over 50)"}
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["CONTROL", "Limit"]
