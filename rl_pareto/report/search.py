"""The table of a search's trials."""

import math
from collections.abc import Sequence

from rl_pareto.names import title
from rl_pareto.report.formats import Entry, Table
from rl_pareto.store import search
from rl_pareto.store.folder import Folder, Location
from rl_pareto.store.labels import group, show
from rl_pareto.store.records import safe_name
from rl_pareto.store.trials import Trial

_CAPTION = (
    "Each trial has a seed of its own. One that lagged was stopped, and shows its last training "
    "return. Bold: the best, whose score here is partly luck. The results above are those of its "
    "settings on fresh seeds."
)


def search_tables(dirs: Sequence[Location]) -> list[Table]:
    trials = {t.record.name: t for own in dirs for t in search.search_trials(Folder.at(own))}

    def study(trial: Trial) -> tuple[object, ...]:
        r = trial.record
        return r.algorithm, r.env, str(r.limits), r.total_steps, *r.searched

    return [_table(own, index) for index, own in enumerate(group(trials.values(), study).values())]


def _table(trials: list[Trial], index: int) -> Table:
    first, best, rows, data = trials[0].record, search.winner(trials), [], []
    for trial in sorted(trials, key=lambda t: -search.merit(t) if t.result else math.inf):
        outcome, drawn = trial.outcome, search.drawn(trial)
        score = outcome.get("return", trial.progress.train_return)
        values = [own["value"] for own in outcome.get("constraints", ())]
        verdict = outcome.get("verdict", trial.state)
        texts = [str(search.number(trial)), *map(show, drawn.values()), f"{trial.progress.steps:,}"]
        texts += ["" if score is None else f"{score:.5g}", " / ".join(f"{v:.3g}" for v in values)]
        rows.append([Entry(text, bold=trial is best) for text in (*texts, verdict)])
        data.append(
            {"trial": search.number(trial), **{name: show(v) for name, v in drawn.items()}}
            | {"steps": trial.progress.steps, "return": score, "cost": outcome.get("cost")}
            | {"verdict": verdict, "best": trial is best}
        )
    header = ["Trial", *first.searched, "Steps", "Return", "Cost", "Verdict"]
    name = f"search-{safe_name(first.algorithm, 60)}" + f"-{index + 1}" * bool(index)
    heading = f"The search of {title(first.algorithm)} on {first.env} at limit {first.limits}"
    return Table(name, heading, _CAPTION, header, {"": rows}, data)
