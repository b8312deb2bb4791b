"""Play trained policies on the fast engine and the real package, and compare episode by episode.

Real episodes are kept as they finish: stop with Ctrl-C to see the table so far, and run the same
command again to go on.
"""

import argparse
from contextlib import suppress
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks.fidelity.episodes import Log, play_fast, play_real
from benchmarks.fidelity.real import real_package
from rl_pareto.envs.navigation.tasks import TASKS
from rl_pareto.maths.intervals import interval_from_moments
from rl_pareto.policy.policy import Policy
from rl_pareto.store.trials import list_trials


def policies(source: str) -> list[tuple[str, str, Policy]]:
    """The task, a label and the policy, for each that `source` names."""
    env_id, _, path = source.partition("=")
    if env_id in TASKS:
        return [(env_id, path, Policy.from_bytes(Path(path).read_bytes()))]
    found = [
        (record.env, f"{record.algorithm}, limit {record.cost_limit:g}, seed {record.seed}", trial)
        for trial in list_trials(source)
        if (record := trial.record).env in TASKS and trial.state == "finished"
    ]
    if not found:
        raise ValueError(f"{source} holds no finished trial on a task of the fast engine.")
    return [(env_id, label, trial.policy()) for env_id, label, trial in found]


def cells(fast: np.ndarray, real: np.ndarray) -> list[str]:
    difference = fast - real
    mean, low, high = interval_from_moments(len(real), difference.mean(), difference.std(ddof=1))
    mark = "" if low <= 0 <= high else " *"
    return [
        f"{fast.mean():.2f}",
        f"{real.mean():.2f}",
        f"{mean:+.2f} [{low:+.2f}, {high:+.2f}]{mark}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fidelity", description=__doc__)
    parser.add_argument("sources", nargs="+", help="sweep or trial folders, or ENV_ID=POLICY.npz")
    parser.add_argument("--episodes", type=int, default=100, help="for each policy")
    parser.add_argument("--out", type=Path, default=Path("runs/fidelity"), help="for real episodes")
    arguments = parser.parse_args()
    try:
        chosen = [entry for source in arguments.sources for entry in policies(source)]
    except (OSError, ValueError) as error:
        parser.error(str(error))
    logs = [Log(arguments.out, env_id, policy) for env_id, _, policy in chosen]

    with suppress(KeyboardInterrupt), real_package() as ask:
        for (env_id, label, policy), log in zip(chosen, logs, strict=True):
            if missing := range(len(log.episodes), arguments.episodes):
                ask("make", env_id)
                for episode in track(missing, f"{env_id} {label}", console=Console(stderr=True)):
                    log.add(play_real(ask, policy, episode))

    columns = "Fast return", "Real", "Difference", "Fast cost", "Real", "Difference"
    caption = "Differences are fast − real, with 95% intervals. * marks one that leaves out 0."
    table = Table("Task", "Policy", "Episodes", *columns, caption=caption)
    for (env_id, label, policy), log in zip(chosen, logs, strict=True):
        real = np.array(log.episodes[: arguments.episodes])
        if len(real) > 1:
            fast = play_fast(env_id, policy, len(real))
            scores = cells(fast[:, 0], real[:, 0]) + cells(fast[:, 1], real[:, 1])
            table.add_row(env_id, label, str(len(real)), *scores)
    Console(width=180, markup=False).print(table)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
