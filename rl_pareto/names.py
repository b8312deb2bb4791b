"""The names of the methods, and help with a misspelt name."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with a space before it, if one of the known names is near; else nothing."""
    folded = {other.lower(): other for other in known}
    match = difflib.get_close_matches(name.lower(), folded, n=1, cutoff=0.65)
    return f" Did you mean {folded[match[0]]!r}?" if match else ""


class MethodName(NamedTuple):
    title: str
    """As it is printed. Its constant and its RLlib classes are named after this."""
    module: str
    """In `rl_pareto.algorithms`."""

    @property
    def class_name(self) -> str:
        return self.title.replace("CONTROL", "Control").replace("-", "")


_TITLES = (
    *("CONTROL control", "PPO-Lag lagrangian", "TRPO-Lag lagrangian", "CPO cpo"),
    *("CONTROL-R control", "CONTROL-P control", "MGDA control"),
    *("PPO fixed", "TRPO fixed", "Linear fixed"),
    *("FOCOPS focops", "CUP cup", "P3O p3o", "IPO ipo", "PCPO pcpo", "CRPO crpo"),
    *("CONTROL-SAC sac", "SAC-Lag sac"),
)
METHOD_NAMES = {name.title.lower(): name for name in (MethodName(*t.split()) for t in _TITLES)}
"""The built-in methods, by the name that users type, in the order of a legend."""
ALIASES = {"cppo-pid": "ppo-lag"}


def title(algorithm: str) -> str:
    return METHOD_NAMES[algorithm].title if algorithm in METHOD_NAMES else algorithm
