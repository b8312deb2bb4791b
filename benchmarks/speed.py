"""Training speed, start-up and memory, against the real Safety-Gymnasium's own stepping rate.

python benchmarks/speed.py                 every table
python benchmarks/speed.py tasks methods   some of them

All but the pair of trials run on one core. Training goes through the installed command.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import gymnasium
import numpy as np
import psutil

from rl_pareto import pretrained
from rl_pareto.envs import reference, registry
from rl_pareto.envs.navigation.tasks import TASKS
from rl_pareto.names import METHOD_NAMES
from rl_pareto.store.trials import list_trials

GOAL, CART_POLE = "SafetyPointGoal1-v0", "ConstrainedCartPole-v0"
POINT_TASKS = list(TASKS)[:6]
ON_POLICY = [name for name in METHOD_NAMES if "sac" not in name]
PROGRAM = Path(sys.executable).with_name("rl-pareto")
CORES = sorted(os.sched_getaffinity(0))
# The first trials share their core with the sweep's start-up, so these are there to be left out.
WARM_UP = [{"name": "control", "settings": {"lr": lr}} for lr in (1e-4, 2e-4, 3e-4, 4e-4)]

BARE = """
import sys, time, safety_gymnasium
env = safety_gymnasium.make(sys.argv[1])
env.reset(seed=0)
start = time.perf_counter()
for step in range(2000):
    if step == 0 or ended:
        env.reset()
    ended = any(env.step(env.action_space.sample())[3:5])
print(2000 / (time.perf_counter() - start))
"""

WIDE = """
import gymnasium, numpy as np

class Wide(gymnasium.Env):
    action_space = gymnasium.spaces.Box(-1, 1, (2,))

    def __init__(self, size):
        self.observation_space = gymnasium.spaces.Box(0, 1, (size,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(self.observation_space.shape, np.float32), {}

    def step(self, action):
        return self.reset()[0], float(action[0]), False, False, {"cost": float(action[1] > 0)}

gymnasium.register("Wide-v0", Wide, max_episode_steps=1000)
"""

PLAIN = """
from torch.nn import Linear, ReLU, Sequential

class Net(Sequential):
    def __init__(self, inputs, outputs):
        super().__init__(Linear(inputs, 64), ReLU(), Linear(64, 64), ReLU(), Linear(64, outputs))
"""


@cache
def yardstick(env_id):
    """Steps a second of the real package with random actions, resets included."""
    command = [reference.prepare(), "-c", BARE, env_id]
    return float(subprocess.check_output(command, stderr=subprocess.DEVNULL).split()[-1])


class Run:
    """One sweep through the installed command, watched from outside."""

    def __init__(self, folder, cores=1, **sweep):
        self.folder = folder = Path(tempfile.mkdtemp(dir=folder))
        sweep["settings"] = {"test_episodes": 2, "candidates": 1} | sweep.get("settings", {})
        (folder / "speed.yaml").write_text(json.dumps({"algorithms": "control"} | sweep))
        (folder / "wide.py").write_text(WIDE)
        (folder / "plain.py").write_text(PLAIN)
        start, self.first_row, self.megabytes = time.time(), None, []
        process = psutil.Popen(
            [PROGRAM, "run", "speed.yaml", "--parallel", str(cores)],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: os.sched_setaffinity(0, CORES[-cores:]),
        )
        while process.poll() is None:
            time.sleep(1)
            if self.first_row is None and (curves := next(folder.rglob("curves.csv"), None)):
                self.first_row = curves.stat().st_mtime - start
            with suppress(psutil.Error):  # A trial's process is the largest.
                sizes = [child.memory_info().rss for child in process.children(recursive=True)]
                self.megabytes.append(max(sizes, default=0) / 1e6)
        if process.returncode:
            raise SystemExit(f"The sweep {sweep} failed.")
        self.seconds = time.time() - start
        self.trials = list_trials(folder / "runs/speed")


def rate(trial):
    return trial.progress.steps / trial.progress.train_seconds


def settled_rate(trial):
    """Over the later half of a short trial, once the sweep's start-up has left its core."""
    steps, seconds = trial.curves()["steps"], trial.checkpoint()["seconds"]
    half = len(steps) // 2
    return (steps[-1] - steps[half - 1]) / seconds[half:].sum()


def multiple(ratio):
    return f"{ratio:.1f}×" if ratio < 10 else f"{ratio:,.0f}×"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def engine_rate(trial):
    """The engine's own share of playing a trained policy."""
    policy, rng, seconds = trial.policy(), np.random.default_rng(0), 0.0
    batch = registry.make_batch(registry.resolve(trial.record.env), 64)
    obs = batch.reset(np.random.SeedSequence(0))
    for _ in range(2000):
        actions, start = policy.act(obs, rng), time.perf_counter()
        obs = batch.step(actions).obs
        seconds += time.perf_counter() - start
    return 2000 * 64 / seconds


def tasks(folder, steps, chosen=POINT_TASKS):
    head("Task", "Yardstick", "CONTROL's training", "Ratio", "The engine alone", "Ratio")
    trials = {t.record.env: t for t in Run(folder, envs=chosen, steps=steps).trials}
    for trial in map(trials.get, chosen):
        bare, rates = yardstick(trial.record.env), (rate(trial), engine_rate(trial))
        figures = [text for r in rates for text in (f"{r:,.0f}", multiple(r / bare))]
        row(trial.record.env, f"{bare:.0f}", *figures)


def robots(folder, steps):
    chosen = [id for id in TASKS if id not in POINT_TASKS and "2" not in id]
    tasks(folder, steps // 5, chosen)
    tasks(folder, steps // 20, ["SafetyHalfCheetahVelocity-v1"])


def methods(folder, steps):
    head("Method, on Goal1", "Steps a second", "Over CONTROL")
    algorithms = [*WARM_UP, *ON_POLICY]
    trials = Run(folder, algorithms=algorithms, envs=GOAL, steps=steps // 10).trials
    rates = {t.record.algorithm: rate(t) for t in trials if "lr" not in t.record.overrides}
    for name in ON_POLICY:
        row(name, f"{rates[name]:,.0f}", f"{rates[name] / rates['control']:.2f}")


def networks(folder, steps):
    head("CONTROL on Goal1, with", "Steps a second", "Over the yardstick")
    names = ["mlp", "plain:Net", "gru"]
    algorithms = [*WARM_UP, *({"name": "control", "settings": {"network": n}} for n in names)]
    trials = Run(folder, algorithms=algorithms, envs=GOAL, steps=steps // 5).trials
    rates = {t.record.network: settled_rate(t) for t in trials if "lr" not in t.record.overrides}
    for name in names:
        row(name, f"{rates[name]:,.0f}", f"{rates[name] / yardstick(GOAL):,.0f}×")


def limits(folder, steps):
    head("CONTROL on Button1, with", "Steps a second")
    kinds = dict.fromkeys(("cost", "cost_hazards", "cost_gremlins", "cost_buttons"), 20)
    cases = {"one mean": 25, "a tail": {"cost": {"limit": 25, "cvar": 0.1}}, "four costs": kinds}
    sweep = {"envs": "SafetyPointButton1-v0", "cost_limits": [50, *cases.values()]}  # 50 warms up.
    trials = Run(folder, steps=steps // 5, **sweep).trials
    for name, case in cases.items():
        (trial,) = (trial for trial in trials if trial.record.cost_limit == case)
        row(name, f"{settled_rate(trial):,.0f}")


def shapes(folder, steps):
    head("CONTROL with", "Steps a second")
    cases = {
        "1 environment": {"num_envs_per_env_runner": 1, "rollout_fragment_length": 8000},
        "4,096 environments": {"num_envs_per_env_runner": 4096, "rollout_fragment_length": 16},
        "256 × 256 networks": {"hidden": [256, 256], "critic_hidden": [256, 256]},
    }
    algorithms = [{"name": "control", "settings": case} for case in cases.values()]
    for trial in Run(folder, algorithms=algorithms, envs=GOAL, steps=steps // 16).trials:
        (name,) = (n for n, case in cases.items() if is_part(case, trial.record.overrides))
        row(f"{name}, on Goal1", f"{settled_rate(trial):,.0f}")
    cases = {
        "8 observations": {"size": 8},
        "500 observations": {"size": 500},
        "10-step episodes": {"size": 8, "max_episode_steps": 10},
    }
    envs = [{"id": "wide:Wide-v0", "kwargs": case} for case in cases.values()]
    for trial in Run(folder, envs=envs, steps=steps // 16).trials:
        (name,) = (name for name, case in cases.items() if case == trial.record.env_kwargs)
        row(f"{name}, in plain Python", f"{settled_rate(trial):,.0f}")


def is_part(part, whole):
    return all(np.array_equal(value, whole.get(key)) for key, value in part.items())


def service(folder, steps):
    head("On Goal1", "Measured")
    one = Run(folder, cores=2, envs=GOAL, steps=steps)
    two = Run(folder, cores=2, envs=GOAL, steps=steps, seeds=[0, 1])
    row("Two trials at once, over one", f"{sum(map(rate, two.trials)) / rate(one.trials[0]):.2f}×")
    row("From the command to the first row of the curves", f"{one.first_row:.1f} s")


def commands(folder, steps):
    head("Seconds, for CartPole trials of 200 steps", "1 trial", "600 trials")
    tiny = {"num_envs_per_env_runner": 2, "rollout_fragment_length": 100}
    runs = [
        Run(folder, envs=CART_POLE, steps=200, seeds=list(range(count)), settings=tiny)
        for count in (1, 600)
    ]

    def timed(run, command):
        start, words = time.time(), command.format(trial=run.trials[0].path).split()
        subprocess.run([PROGRAM, *words], cwd=run.folder, check=True, capture_output=True)
        return f"{time.time() - start:.1f}"

    row("`run`", *(f"{run.seconds:.0f}" for run in runs))
    for name, command in {
        "`run`, with nothing left to do": "run speed.yaml",
        "`status`": "status runs/speed",
        "`evaluate`, 10 episodes each": "evaluate runs/speed --episodes 10",
        "`report`": "report runs/speed",
        "`archive`": "archive runs/speed --out kept",
    }.items():
        row(name, *(timed(run, command) for run in runs))
    for command in ("export {trial} policy.onnx", "video {trial} episode.mp4", "list"):
        row(f"`{command.split()[0]}`", timed(runs[0], command), "")


def interfaces(folder, steps):
    head("µs a call, from Python", "1 environment", "64", "4,096")
    for env_id in (GOAL, "SafetyCarGoal1-v0"):
        calls_on(env_id)


def calls_on(env_id):
    policy, calls = pretrained(env_id), {"`policy.act`": [], "`step` of `gymnasium.make_vec`": []}
    for count in (1, 64, 4096):
        envs = gymnasium.make_vec(registry.NAMESPACE + env_id, count)
        obs, seconds = envs.reset(seed=0)[0], np.zeros((300, 2))
        for step in seconds:
            start, actions, middle = time.perf_counter(), policy.act(obs), time.perf_counter()
            obs = envs.step(actions)[0]
            step[:] = middle - start, time.perf_counter() - middle
        for times, median in zip(calls.values(), np.median(seconds, axis=0), strict=True):
            times.append(f"{median * 1e6:,.0f}")
    for name, times in calls.items():
        row(f"{name}, on {env_id}", *times)


def memory(folder, steps):
    head("Steps on Goal1", "The trial's resident memory, MB")
    samples = Run(folder, envs=GOAL, steps=10 * steps).megabytes
    for tenth in (1, 5, 10):
        row(f"{tenth * steps:,}", f"{max(samples[: len(samples) * tenth // 10]):.0f}")


def engines(folder, steps):
    head("CONTROL's training", "Steps a second", "Against", "Ratio")
    (trial,) = Run(folder, envs=GOAL, engine="reference", steps=16_000).trials
    ours, bare = settled_rate(trial), yardstick(GOAL)
    row(
        "Reference engine, Goal1",
        f"{ours:.0f}",
        f"the yardstick, {bare:.0f}",
        f"{ours / bare:.2f}×",
    )
    (trial,) = Run(folder, envs=CART_POLE, steps=500_000).trials
    ours, stock = settled_rate(trial), stock_ppo(trial.record.settings)
    row("CartPole", f"{ours:,.0f}", f"stock RLlib PPO, {stock:,.0f}", f"{ours / stock:.1f}×")


def stock_ppo(settings):
    from rl_pareto.sweep import cluster

    os.environ.update(cluster.private_environment() | cluster.ONE_THREAD)
    from ray.rllib.algorithms.ppo import PPOConfig

    envs = settings["num_envs_per_env_runner"]
    batch = envs * settings["rollout_fragment_length"]
    config = (
        PPOConfig()
        .environment("CartPole-v1")
        .env_runners(num_env_runners=0, num_envs_per_env_runner=envs)
        .training(train_batch_size_per_learner=batch, minibatch_size=settings["minibatch_size"])
        .training(num_epochs=settings["num_epochs"])
        .rl_module(model_config={"fcnet_hiddens": settings["hidden"], "fcnet_activation": "relu"})
    )
    with cluster.embedded(cpus=1):
        algo = config.build_algo()
        algo.train()
        start = time.perf_counter()
        for _ in range(10):
            algo.train()
        return 10 * batch / (time.perf_counter() - start)


if __name__ == "__main__":
    from threadpoolctl import threadpool_limits

    every = (
        tasks,
        robots,
        methods,
        networks,
        limits,
        shapes,
        engines,
        commands,
        interfaces,
        service,
        memory,
    )
    tables = {table.__name__: table for table in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(tables))
    parser.add_argument("--steps", type=int, default=10_000_000, help="of a full-length trial")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, CORES[-1:])
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        Run(scratch, envs=[GOAL, CART_POLE], algorithms=["control", "cpo"], steps=1)  # Compile.
        for table in arguments.tables or tables:
            tables[table](scratch, arguments.steps)
