"""`python -m rl_pareto.envs.reference` builds the engine and prints its interpreter's path."""

from rl_pareto.envs.reference import prepare

try:
    print(prepare())
except ValueError as error:
    raise SystemExit(error) from None
