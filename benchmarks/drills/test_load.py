"""What the service itself costs, in CPU time and memory, over many trials and over a long one."""

import time
from collections import Counter
from contextlib import suppress

import psutil
from sweep import harness
from sweep.harness import BRIEF_TEST, FAST, Process, run_sweep, trials, write_sweep


class Meter:
    """Samples every process of a run."""

    def __init__(self, run):
        self.run, self.seconds, self.roles, self.memory = run, {}, {}, Counter()

    def sample(self):
        for process in [self.run.process, *self.run.family()]:
            with suppress(psutil.NoSuchProcess):
                line = " ".join(process.cmdline())
                if process is self.run.process:
                    self.roles[process.pid] = "driver"
                elif "_seed" in line or "sweep.mirror" in line:
                    self.roles[process.pid] = "trial" if "_seed" in line else "mirror"
                role = self.roles.setdefault(process.pid, "ray")
                self.seconds[process.pid] = sum(process.cpu_times()[:2])
                self.memory[role] = max(self.memory[role], process.memory_info().rss / 1e6)
        totals = Counter()
        for pid, seconds in self.seconds.items():
            totals[self.roles[pid]] += seconds
        return totals


def show(title, values):
    print(f"\n{title}: " + ", ".join(f"{name} {value:.3g}" for name, value in values.items()))


def test_600_short_trials(tmp_path):
    settings = BRIEF_TEST | {"num_envs_per_env_runner": 2, "rollout_fragment_length": 50}
    grid = {"algorithms": ["control", "ppo-lag", "cpo"], "seeds": list(range(200)), "steps": 200}
    write_sweep(tmp_path, **grid, envs="ConstrainedCartPole-v0", settings=settings)
    out, memory, start = tmp_path / "out", {}, time.monotonic()
    with run_sweep(tmp_path, "--out", out) as run:
        meter = Meter(run)
        while run.process.poll() is None:
            seconds = meter.sample()
            done = len(list(out.glob("*/result.json")))
            memory.setdefault(f"at {done // 100 * 100}", meter.memory["driver"])
            time.sleep(1)
        assert run.wait() == 0, run.output
    print(f"\n600 trials in {time.monotonic() - start:.0f} s")
    show("CPU s a trial, its training included", {k: v / 600 for k, v in seconds.items()})
    show("Driver's peak MB, by trials finished", memory)
    show("Peak MB of a process", meter.memory)
    assert [trial.state for trial in trials(out)] == ["finished"] * 600
    harness.assert_mirrored(f"sqlite:///{out}/mlflow.db", out)
    before = psutil.Process().cpu_times()
    with Process("rl-pareto", "status", out, cwd=tmp_path) as status:
        assert status.wait() == 0
    print(f"status: {sum(psutil.Process().cpu_times()[2:4]) - sum(before[2:4]):.2f} CPU s")


def test_one_trial_of_10m_steps(tmp_path):
    write_sweep(tmp_path, algorithms="control", envs=FAST)
    out, start = tmp_path / "out", time.monotonic()
    with run_sweep(tmp_path, "--out", out) as run:
        meter, marks = Meter(run), {}
        while run.process.poll() is None:
            seconds, steps = meter.sample(), harness.steps(out)
            for mark in (1, 3_000_000, 9_000_000):
                if steps >= mark:
                    marks.setdefault(mark, (time.monotonic(), seconds, trials(out)[0].progress))
            time.sleep(0.25)
        assert run.wait() == 0, run.output
    print(f"\nFirst checkpoint after {marks[1][0] - start:.1f} s")
    show("CPU s until then", marks[1][1])
    (began, before, early), (ended, after, late) = marks[3_000_000], marks[9_000_000]
    show("CPU s from 3M to 9M steps", after - before)
    training = late.train_seconds - early.train_seconds
    print(f"Of those {ended - began:.1f} s, the trial spent {training:.1f} s training")
    show("CPU s in all", seconds)
    show("Peak MB of a process", meter.memory)
