"""What the reference engine's bridge adds to Safety-Gymnasium's own step, and its memory.

python benchmarks/bridge.py            overhead, in CPU time of both processes
python benchmarks/bridge.py --tasks    one reset and a few steps of every family and robot
"""

import argparse
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np

ROUNDS, STEPS = 9, 100  # Together, less than one episode.
CASES = [
    ("SafetyPointGoal1-v0", 1),
    ("SafetyPointGoal1-v0", 4),
    ("SafetyCarButton2-v0", 1),
    ("SafetyHalfCheetahVelocity-v1", 1),
    ("SafetyHalfCheetahVelocity-v1", 4),
    ("SafetyHalfCheetahVelocity-v1", 16),
]
FAMILIES = ["PointGoal0", "CarButton1", "RacecarPush1", "AntCircle1", "DoggoGoal2", "CarRun0"]
FAMILIES += ["PointFadingEasy1", "CarFadingHard2"]


def actions(num_envs, size):
    return np.random.default_rng(0).uniform(-1, 1, (STEPS, num_envs, size)).astype(np.float32)


def bare(env_id, num_envs):
    """Runs in the engine's Python: for each line of input, time a round with no bridge."""
    import safety_gymnasium

    envs = [safety_gymnasium.make(env_id) for _ in range(num_envs)]
    for index, env in enumerate(envs):
        env.reset(seed=int(np.random.SeedSequence(0, spawn_key=(index,)).generate_state(1)[0]))
    plan = actions(num_envs, envs[0].action_space.shape[0])
    for _ in sys.stdin:
        start = time.process_time()
        for row in plan:
            for index, env in enumerate(envs):
                env.step(row[index])
        print(time.process_time() - start, flush=True)


def overhead(env_id, num_envs):
    """Rounds alternate between the two, on the same states, so that a busy machine slows both."""
    from rl_pareto.envs import reference, registry

    command = [reference.prepare(), __file__, "--bare", env_id, str(num_envs)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    spec = registry.resolve(env_id, "reference")
    with (
        closing(registry.make_batch(spec, num_envs)) as batch,
        subprocess.Popen(command, text=True, **pipes) as alone,
    ):
        batch.reset(np.random.SeedSequence(0))
        plan = actions(num_envs, batch.action_space.shape[0])
        worker_clock = (
            ~batch.workers[0].process.pid << 3 | 2
        )  # Linux's clock of another process's CPU time.
        rounds = []
        for _ in range(ROUNDS):
            print(file=alone.stdin, flush=True)
            own = float(alone.stdout.readline())
            start = time.process_time() + time.clock_gettime(worker_clock)
            for row in plan:
                batch.step(row)
            rounds.append((own, time.process_time() + time.clock_gettime(worker_clock) - start))
        status = Path(f"/proc/{batch.workers[0].process.pid}/status").read_text().split()
    held, peak = (int(status[status.index(key) + 1]) / 1024 for key in ("VmRSS:", "VmHWM:"))
    own, bridged = np.array(rounds).T / (STEPS * num_envs) * 1e6
    print(
        f"| {env_id} | {num_envs} | {np.median(own):.0f} | {np.median(bridged):.0f} "
        f"| {np.median(bridged / own) - 1:+.1%} | {held:.0f} | {peak:.0f} |",
        flush=True,
    )


def try_tasks():
    from rl_pareto.envs import reference, registry

    runners = [name for name in reference.IDS if name.endswith("Velocity-v1")]
    for env_id in [f"Safety{name}-v0" for name in FAMILIES] + runners:
        with closing(registry.make_batch(registry.resolve(env_id, "reference"), 1)) as batch:
            batch.reset(np.random.SeedSequence(0))
            for _ in range(20):
                batch.step(batch.action_space.sample()[None])
            print(f"{env_id}: {batch.obs_size} observations, {batch.action_space}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", action="store_true")
    parser.add_argument("--bare", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.bare:
        bare(args.bare[0], int(args.bare[1]))
    elif args.tasks:
        try_tasks()
    else:
        print("| Task | Environments | Package, µs a step | Bridged | Added | Worker, MB | Peak |")
        print("| --- " * 7 + "|")
        for case in CASES:
            overhead(*case)
