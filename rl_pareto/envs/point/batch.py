from rl_pareto.envs.navigation.batch import NavigationBatch as PointBatch

__all__ = ["PointBatch"]
