import pytest
from sweep.harness import fake_trial

from rl_pareto.algorithms.resolve import settings_for
from rl_pareto.envs.registry import resolve
from rl_pareto.sweep import estimate
from rl_pareto.sweep.file import examples, make_sweep, read_sweep
from rl_pareto.sweep.grid import expand

CLEAN = """name: démo
algorithms: [control, ppo-lag]
envs: [SafetyPointGoal1-v0]
cost_limits: [25]
seeds: [0]
steps: 10M
"""


@pytest.fixture
def records(tmp_path):
    def read(text, *changes):
        path = tmp_path / "sweep.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return expand(read_sweep(str(path), changes)).records

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("control, ppo-lag", "CONTROL, PPO-Lag"),
        CLEAN.replace("[SafetyPointGoal1-v0]", "safetypointgoal1-v0"),
        CLEAN.replace("[25]", "25.0").replace("[0]", "'0'"),
        CLEAN + "engine: Fast\nsettings:\n",
        *(
            CLEAN.replace("10M", steps)
            for steps in ("1e7", "10_000_000", "10000000", "10,000,000", "10 m", "0.01B", "[1e4k]")
        ),
    ],
)
def test_a_file_as_people_type_it_gives_the_same_trials(records, text):
    clean = records(CLEAN)
    assert [(r.algorithm, r.total_steps) for r in clean] == [("control", 1e7), ("ppo-lag", 1e7)]
    assert records(text) == clean


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("seeds", "seed"), "'seed'. Did you mean 'seeds'"),
        (CLEAN.replace("control", "contrl"), "Did you mean 'control'"),
        (CLEAN.replace("Goal1", "Gaol1"), "Did you mean 'SafetyPointGoal1-v0'"),
        (CLEAN.replace("control", "{name: cpo, setings: {}}"), "Did you mean 'settings'"),
        (CLEAN + "settings: {gama: 0.9}", "'gama'. Did you mean 'gamma'"),
        (CLEAN + "settings: {gamma: 2}", "gamma: Input should be less than or equal to 1"),
        (CLEAN + "settings: {gamma: []}", "no values"),
        (CLEAN + "gamma: 0.9", "put it under 'settings'"),
        (CLEAN + "seeds: [1]", 'line 7: found duplicate key "seeds"'),
        (CLEAN.replace("[25]", "[.nan]"), "cost_limits must be a finite number"),
        (CLEAN.replace("[25]", "[inf]"), "finite"),
        (CLEAN + "env_kwargs: {wind: [1e999]}", "wind must be a finite number"),
        (CLEAN.replace("[0]", "[0, 1, 1]"), "repeats a value"),
        (CLEAN.replace("[0]", "0, 1"), "in brackets"),
        (CLEAN.replace("[0]", "true"), "expected a number"),
        (CLEAN.replace("10M", "1,500M"), "not a number of steps"),
        (CLEAN.replace("10M", "1.5"), "steps"),
        (CLEAN.replace("[0]", str(list(range(5001)))), "10,002 trials; the most is 10,000"),
        (CLEAN + "name2: !!python/object/apply:os.getcwd []", "constructor"),
        (CLEAN.encode("cp1252"), "UTF-8"),
        (CLEAN + "settings:\n\tgamma: 0.9", "line 8: YAML is indented with spaces"),
        (CLEAN.replace("name: ", "name:\xa0"), "no-break spaces"),
        ("", "expected lines"),
        ("#" * 100_001, "at most 100,000 bytes"),
        ("[" * 2000, "too deeply"),
        (BOMB, "more than 100,000 values"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_wrong_file_is_refused_with_its_cause(records, text, message):
    with pytest.raises(ValueError, match=message):
        records(text)


@pytest.mark.parametrize(
    "lines",
    ["tracking_uri: http://a:hunter2@x\n" * 2, "tracking_uri: [http://a:hunter2@x]"],
)
def test_errors_do_not_quote_a_password(records, lines):
    with pytest.raises(ValueError) as error:
        records(CLEAN + lines)
    assert "tracking_uri" in str(error.value) and "hunter2" not in str(error.value)


def test_lists_are_axes_and_nearer_settings_win(records):
    text = """
    algorithms: [control, {name: cpo, settings: {gamma: 0.5, hidden: [[8], [4, 4]]}}]
    envs: {id: ConstrainedCartPole-v0, kwargs: {max_episode_steps: 9}}
    settings: {gamma: [0.8, 0.9], hidden: [16, 16]}
    """
    found = records(text)
    assert [(r.algorithm, r.settings["gamma"], r.settings["hidden"]) for r in found] == [
        ("control", 0.8, [16, 16]),
        ("control", 0.9, [16, 16]),
        ("cpo", 0.5, [8]),
        ("cpo", 0.5, [4, 4]),
    ]
    assert found[0].overrides == {"gamma": 0.8, "hidden": [16, 16]}
    assert found[0].env_kwargs == {"max_episode_steps": 9} and found[0].sweep == "sweep"
    changed = records(text, "gamma=0.7", "seeds=[4]")
    assert {(r.settings["gamma"], r.seed) for r in changed} == {(0.7, 4)}


def test_a_policy_to_start_from_must_fit_and_is_part_of_the_trial(records, tmp_path):
    text = CLEAN + f"start_from: {fake_trial(tmp_path).path}\n"
    with pytest.raises(ValueError, match=r"hidden=\[4\]"):
        records(text)
    assert records(text, "hidden=4")[0].name != records(CLEAN, "hidden=4")[0].name


@pytest.mark.parametrize("name", examples())
def test_every_example_expands(name):
    assert expand(read_sweep(name)).records


def test_a_changed_point_task_records_what_its_networks_assume():
    def settings(kwargs, **given):
        return settings_for(
            "ppo", resolve("SafetyPointGoal1-v0", "reference", kwargs), 10**7, given
        )

    assert settings({"max_episode_steps": 50}).symmetry
    assert "symmetry" not in settings({"config": {}})
    with pytest.raises(ValueError, match="'symmetry' has no effect"):
        settings({"config": {}}, symmetry=True)


def test_a_setting_goes_to_the_trials_that_use_it_and_must_have_one(records):
    text = CLEAN.replace("control, ppo-lag", "cppo-pid, cpo") + "settings: {max_kl: [0.1, 0.2]}"
    found = [(r.algorithm, r.settings.get("max_kl")) for r in records(text)]
    assert found == [("ppo-lag", None), ("cpo", 0.1), ("cpo", 0.2)]
    with pytest.raises(ValueError, match="'max_kl' has no effect on any trial"):
        records(text, "algorithms=control")


def test_the_estimate_follows_a_slow_simulator_and_its_processes():
    def seconds(**settings):
        keys = {"name": "a", "algorithms": "control", "envs": "envs.tanks:Tank-v0", "steps": "100k"}
        grid = expand(
            make_sweep(keys | {"env_kwargs": {"wait": 0.005}, "settings": settings}, [], "a")
        )
        return estimate.of(grid, [(grid.records[0], 1)], 1, None).seconds

    assert seconds() > 100_000 * 0.005
    assert seconds(num_env_processes=16) < seconds() / 3
