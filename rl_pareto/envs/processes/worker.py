"""What a process of `num_env_processes` runs, for Gymnasium environments."""

import faulthandler
import pickle
import sys

import gymnasium

from rl_pareto.envs.processes.server import connect, serve
from rl_pareto.envs.registry import make_singly
from rl_pareto.user_code.sources import own_modules
from rl_pareto.user_code.watchdog import watching


def main() -> None:
    requests, replies = connect()
    faulthandler.enable()
    sys.path[:] = pickle.load(requests)
    spec, registered, numbers, auto_reset = pickle.load(requests)
    gymnasium.registry.update(registered)
    module = spec.id.rpartition(":")[0]
    with watching(own_modules(module) if module else (), spec.timeout, sys.stderr):
        batch = make_singly(spec, numbers, auto_reset)
        serve(batch, (batch.action_space, batch.own_spaces), requests, replies)


if __name__ == "__main__":
    main()
