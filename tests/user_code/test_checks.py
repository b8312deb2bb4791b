import time

import numpy as np
import pytest
from scored_trials import steady_policy

from rl_pareto.envs.checks import check, why_unrepeatable
from rl_pareto.envs.registry import resolve
from rl_pareto.evaluation.episodes import run_episodes
from rl_pareto.user_code import secrets
from rl_pareto.user_code.watchdog import watching


def valve(**kwargs):
    return resolve("user_code.faulty:Valve-v0", kwargs=kwargs)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("exit", r"sys.exit\(0\) in .*faulty.py, line"),
        ("raise", r"ZeroDivisionError.*faulty.py, line"),
        ("quit", "It exited with 0"),
        ("segfault", "Segmentation fault at .*faulty.py"),
        ("sleep", "No answer for 2 s from .*faulty.py"),
        ("spin", "No answer from .*faulty.py"),
    ],
)
def test_the_check_outlives_the_environment_and_names_the_cause(fault, message):
    with pytest.raises(ValueError, match=message):
        check(valve(fault=fault), timeout=2)


def test_many_short_calls_are_no_hang():
    scope = {"__name__": "theirs", "time": time}
    exec("def step(): time.sleep(0.02); return 1", scope)
    with watching({"theirs"}, 0.5):
        assert sum(scope["step"]() for _ in range(60)) == 60


def test_a_simulator_that_allows_one_copy_is_told_the_setting():
    assert check(valve(alone=True), copies=1).obs_shape == (1,)
    with pytest.raises(ValueError, match=r"licence is in use.*num_env_processes"):
        check(valve(alone=True), copies=2)


def test_episodes_that_depend_on_earlier_ones_are_found():
    assert "self.np_random" in why_unrepeatable(valve(source="season"))
    assert "Normalize wrapper" in why_unrepeatable(resolve("user_code.faulty:Scaled-v0"))
    assert why_unrepeatable(valve()) is None


def test_the_global_generators_repeat_too():
    spec, seed = valve(source="global"), np.random.SeedSequence(1)
    first, second = (run_episodes(steady_policy(0.5), spec, 5, seed).costs for _ in range(2))
    assert first.tolist() == second.tolist() and len(set(first)) == 5
    assert why_unrepeatable(spec) is None


def test_plain_secrets_move_to_the_environment_and_other_values_stay(monkeypatch):
    public = {"key": "door", "start_token": "A", "n_tokens": 3, "url": "http://h/?q=1"}
    private = {"apiKey": "s1", "db": {"password": "s2"}, "dsn": "pg://me:s3@h/x?sig=s4"}
    private |= {"backup": {"password": "s5"}, "credentials": {"user": "s6"}}
    variables = {}

    hidden = secrets.hide(public | private, variables)

    assert hidden.items() >= public.items()
    assert not any(f"s{number}" in str(hidden) for number in range(1, 7))
    assert secrets.hide(hidden, {}) == hidden
    with pytest.raises(ValueError, match="Set the environment variable RL_PARETO_API_KEY"):
        secrets.reveal(hidden)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert secrets.reveal(hidden) == public | private
    assert secrets.reveal(secrets.portable("$${HOME}")) == "${HOME}"
