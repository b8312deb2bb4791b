from rl_pareto.envs.navigation.batch import PointBatch

__all__ = ["PointBatch"]
