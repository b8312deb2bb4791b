"""A trial of a rule: nothing is trained, and the rule is tested."""

from rl_pareto.evaluation.rules import score_rule
from rl_pareto.learning.monitor import TestSettings
from rl_pareto.policy.rule import Rule
from rl_pareto.settings import Settings
from rl_pareto.store import lease
from rl_pareto.store.trials import Progress, Trial


class RuleRun:
    def __init__(self, trial: Trial, token: str) -> None:
        self.trial, self.token = trial, token
        lease.check(trial.folder.parent, token)
        trial.write_progress(Progress("running", driver=token))

    def advance(self) -> None:
        r = self.trial.record
        rule, test = Rule(r.algorithm, r.env_spec()), Settings(**r.settings).build("", TestSettings)
        result = score_rule(rule, r.limits, r.seed, r.total_steps, test, r.repeatable)
        lease.check(self.trial.folder.parent, self.token)
        self.trial.finish(None, result)

    def close(self) -> None:
        pass
