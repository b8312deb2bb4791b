from rl_pareto.evaluation.evaluate import evaluate

__all__ = ["evaluate"]
