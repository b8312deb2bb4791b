"""Time a report of the CONTROL paper's 360 trials, with synthetic curves and scores."""

import argparse
import itertools
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from rl_pareto.envs.registry import known_ids
from rl_pareto.evaluation.episodes import Episodes
from rl_pareto.evaluation.scores import score_record
from rl_pareto.store import trials as store

ROWS, STEPS = 300, 10_000_000
LIMITED = ["control", "ppo-lag", "trpo-lag"]
METHODS = {25: [*LIMITED, "cpo", "control-r", "control-p", "mgda", "ppo", "trpo"], 50: LIMITED}
TASKS = [name for name, engine in known_ids().items() if engine == "fast"][:6]


def write_trial(folder, algorithm, env, limit, seed, rng):
    place, difficulty = METHODS[25].index(algorithm), 1 + TASKS.index(env)
    cost = (0.85 * limit if place < 3 else 7 * place * difficulty**0.6) * rng.normal(1, 0.05)
    earned = (1 - np.exp(-cost / 12 / difficulty)) * (27 - place % 3 * 3) * rng.normal(1, 0.04)
    time = np.arange(1, ROWS + 1) / ROWS
    costs = (cost + 30 * difficulty * np.exp(-8 * time)) * rng.gamma(30, 1 / 30, ROWS)
    curves = {
        "steps": np.round(time * STEPS),
        "return": earned * (1 - np.exp(-5 * time)) + rng.normal(0, 0.5, ROWS),
        "cost": costs,
        "episodes": np.full(ROWS, 32),
        "cost_spent": np.cumsum(costs * 32),
    }
    curves |= {f"diagnostic_{index}": rng.normal(size=ROWS) for index in range(8)}
    drift = np.cumsum(rng.normal(0, 0.004, ROWS))
    if "control" in algorithm or algorithm == "mgda":
        curves |= {"reward_weight": 0.55 + drift, "cosine": rng.normal(-0.3 * time, 0.1)}
    if algorithm in ("control", "control-r"):
        curves["threshold"] = 0.5 + drift
    if algorithm.endswith("-lag"):
        curves["multiplier"] = 0.4 * time**0.3 + drift

    def scores(count, engine):
        drawn = rng.normal(earned, 3, count), rng.gamma(0.7, cost / 0.7, count).round()
        return score_record(Episodes(*drawn, np.full(count, 1000)), limit, engine)

    record = store.Record(algorithm, env, "fast", limit, seed, STEPS, sweep="synthetic")
    trial = store.create_trial(folder, record)
    trial.write_curves(curves)
    trial.write_progress(store.Progress(steps=STEPS, train_seconds=100.0))
    trial.finish(None, scores(1000, "fast"))
    if algorithm == "control":
        trial.write_evaluation("reference", scores(20, "reference"))


def timed(name, call):
    wall, cpu = time.perf_counter(), time.process_time()
    result = call()
    print(f"{name}: {time.process_time() - cpu:.1f} CPU s, {time.perf_counter() - wall:.1f} s")
    return result


def report(*arguments):
    from rl_pareto.report.build import build_report  # Importing is part of the wait.

    return build_report(*arguments)


def main(folder):
    from rl_pareto.store.archive import archive

    rng = np.random.default_rng(0)
    for limit, algorithms in METHODS.items():
        for algorithm, env, seed in itertools.product(algorithms, TASKS, range(5)):
            write_trial(folder / "trials", algorithm, env, limit, seed, rng)
    trials = store.list_trials(folder / "trials")
    page = timed(f"{len(trials)} trials", lambda: report([folder / "trials"], folder / "report"))
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Page {page.stat().st_size / 1e6:.1f} MB, peak memory {memory:.0f} MB")
    timed("1 trial", lambda: report([trials[0].path], folder / "single"))
    timed("Archive", lambda: archive([folder / "trials"], folder / "archive"))
    size = sum(file.stat().st_size for file in (folder / "archive").rglob("*") if file.is_file())
    print(f"{size / len(trials) / 1000:.1f} kB a trial")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep what is written")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().keep or Path(scratch))
