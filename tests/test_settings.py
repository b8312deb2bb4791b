import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pytest
from parts import settings

from rl_pareto import Combiner, method
from rl_pareto.algorithms.resolve import built_in_settings
from rl_pareto.cli.commands import main
from rl_pareto.names import did_you_mean
from rl_pareto.settings import declarations

if TYPE_CHECKING:
    from torch import Tensor


@dataclass
class Leaning(Combiner):
    lean: float = 0.5
    lr: float = 0.7
    last: list = None


def test_the_docs_list_every_setting():
    page = (Path(__file__).parents[1] / "docs/settings.md").read_text()
    assert set(built_in_settings()) <= set(re.findall(r"`(\w+)`", page))


def test_a_rollout_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match="at most 5,000,000"):
        settings(num_envs_per_env_runner=10_000, rollout_fragment_length=1000)


def test_a_method_has_only_the_settings_that_it_uses():
    assert {"max_kl", "pid_kp", "candidates"} & settings("ppo").keys() == set()
    assert {"lr", "clip_param", "band_kp"} & settings("cpo").keys() == set()
    assert {"hidden", "symmetry"} & settings(network="gru").keys() == set()


def test_a_users_field_is_a_setting_and_never_takes_the_value_of_ours():
    name = "test_settings:Leaning"
    values = settings(name, lean=0.2, lr=0.01)
    assert (values.lr, values.combiner_lr) == (0.01, 0.7)
    built = method(name).build(values)[1]
    assert (built.lean, built.lr, built.last) == (0.2, 0.7, None)
    with pytest.raises(ValueError, match="lean: Input should be a valid number"):
        settings(name, lean="far")


def test_annotations_may_name_what_only_a_type_checker_imports():
    @dataclass
    class Typed(Combiner):
        last: Tensor | None = None
        lean: float = 0.5

    assert declarations(Typed)["lean"].default == 0.5


def test_list_shows_what_an_environment_would_get(capsys):
    assert main(["list", "ConstrainedCartPole-v0", "cpo"]) == 0
    shown = capsys.readouterr().out
    assert re.search(r"gae_lambda +0.9 ", shown) and "max_kl" in shown and "symmetry" not in shown


def test_only_a_near_name_is_suggested():
    assert did_you_mean("gama", built_in_settings()) == " Did you mean 'gamma'?"
    assert did_you_mean("optimiser", built_in_settings()) == ""
