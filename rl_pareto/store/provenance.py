"""Which code made a result: the user's own, ours, and the packages under both."""

import hashlib
import json
import platform
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path

from rl_pareto.store import migrations
from rl_pareto.store.records import Part, Record
from rl_pareto.store.trials import Trial
from rl_pareto.user_code.sources import Digests, file_names

_PACKAGE = Path(__file__).parents[1]


def edits(record: Record, part: Part, now: Digests) -> list[str]:
    """The modules that differ from those that made a trial; none if the edit was accepted."""
    then = record.code.get(part, {})
    if now in (then, *record.accepted_code.get(part, ())):
        return []
    if migrations.is_partial(then):
        return migrations.edited_since(then, now, record.created)
    latest = record.accepted_code.get(part, [then])[-1]
    return [name for name in latest | now if latest.get(name) != now.get(name)]


def accept(trials: Iterable[Trial], part: Part, now: Digests) -> None:
    """Record that this code behaves as the code that made the trials did."""
    for trial in trials:
        record = trial.record
        before = record.accepted_code.get(part, [])
        if now not in (record.code.get(part, {}), *before):
            accepted = record.accepted_code | {part: [*before, now]}
            trial.write_record(replace(record, accepted_code=accepted))


def require_same(trial: Trial, part: Part, now: Digests) -> None:
    if changed := edits(trial.record, part, now):
        raise ValueError(
            f"{file_names(changed)} changed after this trial was trained. Undo the edit or, if it "
            "is harmless, give --accept-edit to `run` or `evaluate`."
        )


@cache
def our_versions() -> dict[str, str]:
    """A version number lasts for many commits, and a commit says nothing of uncommitted edits."""
    source = b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    versions = {"python": platform.python_version()}
    versions |= {name: version(name) for name in ("rl-pareto", "ray", "torch", "numpy")}
    versions["rl-pareto-source"] = hashlib.sha256(source).hexdigest()[:12]
    return versions | ({"rl-pareto-commit": commit[:12]} if (commit := _commit()) else {})


def _commit() -> str | None:
    """Of the checkout that we run from, or of the URL that we were installed from."""
    if (_PACKAGE.parent / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(_PACKAGE), "rev-parse", "HEAD"]
            return subprocess.run(command, check=True, capture_output=True, text=True).stdout
    origin = json.loads(distribution("rl-pareto").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id")
