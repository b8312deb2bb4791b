import re
from pathlib import Path

import pytest

from rl_pareto.settings import Settings


def test_the_docs_list_every_setting():
    page = (Path(__file__).parents[1] / "docs/settings.md").read_text()
    assert set(Settings.model_fields) <= set(re.findall(r"`(\w+)`", page))


def test_a_rollout_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match="at most 5,000,000"):
        Settings(num_envs_per_env_runner=10_000, rollout_fragment_length=1000)
