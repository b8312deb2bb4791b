"""What a trial is, and where it stands."""

import hashlib
import json
import re
import time
import unicodedata
import uuid
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from rl_pareto.constraints import CostLimit, Limits
from rl_pareto.envs.registry import EnvSpec, resolve
from rl_pareto.store.migrations import ADDED_SETTINGS
from rl_pareto.user_code.sources import Digests
from rl_pareto.user_code.watchdog import TIMEOUT

State = Literal["pending", "running", "finished", "failed", "stopped"]
"""Only a search stops a trial."""
Part = Literal["env", "algorithm", "network", "critic_network", "start_from"]
"""What a user's own code can be."""

PROCESSES = "num_env_processes"
"""It changes no number, so it names no trial, and may change when one is resumed."""


@dataclass(frozen=True)
class Record:
    """Everything that bears on a trial's numbers goes into its folder's name."""

    algorithm: str
    env: str
    engine: str
    cost_limit: CostLimit
    seed: int
    total_steps: int
    settings: dict[str, Any] = field(default_factory=dict)
    """Every setting, resolved."""
    overrides: dict[str, Any] = field(default_factory=dict)
    """The settings that the user gave."""
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    start_from: str | None = None
    """The SHA-256 of the policy that training starts from, or a rule's `module:name`."""
    is_rule: bool = False
    """Whether `algorithm` names a rule, which is tested and not trained."""
    searched: list[str] = field(default_factory=list)
    """In a search's trial, the settings that were drawn."""
    code: dict[Part, Digests] = field(default_factory=dict)
    """The user's own modules, as they were when the cell's first trial began."""
    accepted_code: dict[Part, list[Digests]] = field(default_factory=dict)
    """Later states of those that the user has declared to behave the same."""
    repeatable: bool = True
    """Whether the environment gave the same episode whenever it had the same seed."""
    timeout: float = TIMEOUT
    sweep: str = ""
    algorithm_label: str | None = None
    env_label: str | None = None
    """What reports call them."""
    versions: dict[str, str] = field(default_factory=dict)
    created: float = field(default_factory=time.time, compare=False)
    id: str = field(default_factory=lambda: uuid.uuid4().hex, compare=False)
    """Tells this trial from a repeat of it in another folder."""

    @cached_property
    def limits(self) -> Limits:
        return Limits.of(self.cost_limit)

    @cached_property
    def cell(self) -> str:
        """A name shared by the trials that differ in their seed alone."""
        identity: list[Any] = [
            self.algorithm,
            self.env,
            self.engine,
            self.limits.to_json(),
            self.total_steps,
        ]
        settings = {k: v for k, v in self.settings.items() if (k, v) not in ADDED_SETTINGS.items()}
        settings.pop(PROCESSES, None)
        identity += [settings, self.env_kwargs, self.start_from, *filter(None, [self.code])]
        identity += [own.name for own in self.limits[1:]]  # Their order counts too.
        algorithm, env = (safe_name(n.rpartition(":")[2], 60) for n in (self.algorithm, self.env))
        limit = (
            f"{self.cost_limit:g}"
            if self.limits.is_plain
            else f"-{safe_name(str(self.limits), 50)}"
        )
        return f"{algorithm}_{env}_limit{limit}_{_digest(identity)}"

    @property
    def name(self) -> str:
        return f"{self.cell}_seed{self.seed}"

    def env_spec(self, engine: str | None = None) -> EnvSpec:
        """The environment as the trial saw it, on its own engine or another."""
        spec = resolve(self.env, engine or self.engine, self.env_kwargs).under(self.limits)
        return replace(spec.with_settings(self.settings), timeout=self.timeout)

    @property
    def rule(self) -> str | None:
        """The one that it tests, or starts from."""
        name = self.algorithm if self.is_rule else self.start_from
        return name if name and ":" in name else None

    @property
    def network(self) -> str:
        return str(self.settings.get("network", "mlp"))

    @property
    def critic_network(self) -> str:
        return str(self.settings.get("critic_network", "mlp"))

    @property
    def traits(self) -> dict[str, Any]:
        """What can set two cells of one algorithm and environment apart, besides the limit."""
        code = {f"{part}_code": _digest(digests) for part, digests in self.code.items()}
        start = self.start_from and (self.rule or self.start_from[:8])
        settings = {key: value for key, value in self.settings.items() if key != PROCESSES}
        return settings | code | {"steps": self.total_steps, "start_from": start}


@dataclass(frozen=True)
class Progress:
    """Where a trial stood at its last checkpoint."""

    state: State = "pending"
    steps: int = 0
    train_seconds: float = 0.0
    train_return: float | None = None
    """Of the latest iteration in which episodes ended, like `train_cost`."""
    train_cost: float | None = None
    train_values: list[float | None] = field(default_factory=list)
    """Of each constraint, unless the limit is one plain number."""
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    driver: str | None = None
    """The token of the run that is training it."""


def safe_name(text: str, limit: int = 200) -> str:
    """The text as one harmless component of a path."""
    name = re.sub(r"[^\w.=+-]+", "-", unicodedata.normalize("NFC", text)).strip(".-")
    return name.encode()[:limit].decode(errors="ignore") or "unnamed"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]
