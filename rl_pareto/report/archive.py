from rl_pareto.store.archive import archive

__all__ = ["archive"]
