from rl_pareto.store.trials import list_trials

__all__ = ["list_trials"]
