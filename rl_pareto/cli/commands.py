"""The `rl-pareto` command: arguments in, one call out. Each command imports only what it needs."""

import faulthandler
import io
import json
import logging
import os
import sys
import traceback
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter
from cyclopts.types import Port, PositiveInt

from rl_pareto.user_code.secrets import scrub
from rl_pareto.user_code.watchdog import UserCodeError

if TYPE_CHECKING:
    from rl_pareto.sweep.file import Sweep

app = App(
    name="rl-pareto",
    help="Constrained reinforcement learning: a sweep file in, safe policies out.",
    help_epilogue="To begin: rl-pareto run quickstart",
    help_format="plaintext",
    version=lambda: version("rl-pareto"),
    default_parameter=Parameter(negative=()),
    result_action="return_int_as_exit_code_else_zero",
)

Engine = Literal["fast", "reference", "gymnasium"]
Changes = Annotated[
    list[str] | None,
    Parameter(
        name="--set",
        json_list=False,
        help="KEY=VALUE: change a setting, or a key of the sweep, as in --set lr=3e-4. Repeatable.",
    ),
]
Out = Annotated[
    str | None,
    Parameter(help="The results' folder, or a URI such as s3://bucket/sweep. Default: runs/NAME."),
]
Parallel = Annotated[
    PositiveInt | None, Parameter(help="The most trials at once. Default: one for each core.")
]
DryRun = Annotated[
    bool, Parameter(help="Check the sweep, list its trials and estimate their time and memory.")
]
AcceptEdit = Annotated[
    bool, Parameter(help="Record that the edits to your own code change no result, and go on.")
]
AsJson = Annotated[bool, Parameter(name="--json", help="Print one JSON object for each trial.")]


@app.command(sort_key=0)
def run(
    sweep: str,
    /,
    *,
    out: Out = None,
    changes: Changes = None,
    parallel: Parallel = None,
    dry_run: DryRun = False,
    accept_edit: AcceptEdit = False,
) -> int:
    """Train every trial of a sweep. Run it again to resume.

    Args:
        sweep: A YAML file, or one of the examples that `list` shows.
    """
    from rl_pareto.sweep.file import read_sweep

    return _run(read_sweep(sweep, changes or ()), out, parallel, dry_run, accept_edit)


@app.command(sort_key=1)
def train(
    algorithm: str,
    env: str,
    /,
    *,
    limit: str = "25",
    steps: str = "10M",
    seed: int = 0,
    engine: Engine | None = None,
    out: Out = None,
    changes: Changes = None,
    dry_run: DryRun = False,
    accept_edit: AcceptEdit = False,
) -> int:
    """Train one trial. Run it again to resume.

    Args:
        algorithm: Such as control, ppo-lag, cpo, my_module:MyCombiner, or my_module:my_rule.
        env: Such as SafetyPointGoal1-v0, or my_module:MyEnv-v0.
        limit: The most cost an episode may have, on average; or named limits, as in
            '{cost: {limit: 25, chance: 0.05}}'.
        steps: Environment steps to train for.
        seed: The same seed gives the same run.
        engine: Default: fast, wherever the environment has it.
    """
    from rl_pareto.sweep.file import make_sweep

    values = {"name": f"{algorithm}-{env}".lower(), "algorithms": algorithm, "envs": env}
    grid = {"steps": steps, "seeds": seed, "engine": engine}
    return _run(
        make_sweep(values | grid, [f"cost_limits={limit}", *(changes or ())], "train"),
        out,
        None,
        dry_run,
        accept_edit,
    )


def _run(
    sweep: Sweep, out: str | None, parallel: int | None, dry_run: bool, accept_edit: bool
) -> int:
    from rl_pareto.cli import run, terminal
    from rl_pareto.store.folder import Folder
    from rl_pareto.store.records import safe_name
    from rl_pareto.sweep import grid, resume

    console, folder = terminal.make_console(), Folder.at(out or Path("runs", safe_name(sweep.name)))
    planned = grid.expand(sweep, lambda: resume.settings_given(folder))
    if dry_run:
        run.rehearse(planned, folder, console, parallel, accept_edit)
        return 0
    try:
        trials = run.run_sweep(planned, folder, console, parallel, accept_edit)
    except KeyboardInterrupt:
        console.print("Stopped. Run the same command again to go on from the last checkpoints.")
        return 130
    return 0 if all(trial.state == "finished" for trial in trials) else 1


@app.command(sort_key=2)
def status(folder: str, /, *, as_json: AsJson = False) -> None:
    """Show every trial of a sweep, live or finished.

    Args:
        folder: A sweep's folder or URI, or one trial's.
    """
    from rl_pareto.cli import terminal
    from rl_pareto.store.folder import Folder
    from rl_pareto.store.search import search_trials
    from rl_pareto.store.trials import find_trials, list_trials

    sweep, console = Folder.at(folder), terminal.make_console()
    searched = search_trials(sweep)
    trials = [] if searched and not find_trials(sweep) else list_trials(sweep)
    if as_json:
        return _print_json([trial.summary() for trial in trials])
    terminal.print_search(searched, console)
    if trials:
        terminal.print_status(trials, console)


@app.command(sort_key=3)
def evaluate(
    folder: str,
    /,
    *,
    engine: Engine | None = None,
    episodes: PositiveInt | None = None,
    noise: list[float] | None = None,
    workers: PositiveInt | None = None,
    accept_edit: AcceptEdit = False,
    as_json: AsJson = False,
) -> None:
    """Score the saved policies on fresh episodes. Run it again to resume.

    Args:
        folder: A sweep's folder or URI, or one trial's.
        engine: Default: the one that each trial trained on.
        episodes: For each policy. Default: 500 on the fast engine, 20 on the reference, else 100.
        noise: Also score each policy with this action noise; 0 for none. Repeatable.
        workers: Processes. Default: one for each core.
    """
    from rl_pareto.cli import terminal
    from rl_pareto.evaluation.evaluate import evaluate
    from rl_pareto.store.trials import list_trials

    scores = evaluate(
        folder,
        engine=engine,
        episodes=episodes,
        noises=noise or (),
        workers=workers,
        accept_edit=accept_edit,
    )
    if as_json:
        _print_json(scores)
    else:
        terminal.make_console().print(terminal.evaluation_table(scores, list_trials(folder)))


@app.command(sort_key=4)
def report(
    folder: str,
    /,
    *more: str,
    out: Path | None = None,
    width: float = 6.5,
    methods: str | None = None,
    published: Annotated[bool, Parameter(negative="--no-published")] = True,
) -> None:
    """Write tables, figures and one HTML page.

    Args:
        folder: A sweep's folder or URI.
        more: Further sweeps, to show with it.
        out: Where to write. Default: FOLDER/report for one local folder, else ./report.
        width: Of each figure, in inches, as it is to be printed.
        methods: Those to show, in order, by label or name: control,cpo.
        published: Whether published results stand below yours.
    """
    from rl_pareto.report.build import build_report

    chosen = () if methods is None else methods.split(",")
    print(build_report([folder, *more], out, width=width, methods=chosen, published=published))


@app.command(sort_key=5)
def export(trial: str, out: Path, /) -> None:
    """Write a trial's policy as ONNX, with its normaliser inside.

    Args:
        trial: A trial's folder or URI.
        out: The file to write, such as policy.onnx.
    """
    from rl_pareto.policy.export import to_onnx
    from rl_pareto.store.folder import Folder
    from rl_pareto.store.trials import open_trial

    if out.suffix.lower() != ".onnx":  # Above all, never the trial's own policy.npz.
        raise ValueError(f"Name the file NAME.onnx, not {out}.")
    model = to_onnx(open_trial(trial).policy())
    Folder.at(out.parent).write(out.name, model.SerializeToString())
    print(out)


@app.command(sort_key=6)
def video(*paths: str, seed: int = 0) -> None:
    """Film a trial's policy, or several side by side.

    Args:
        paths: The trials' folders, then the file to write: NAME.mp4 or NAME.gif.
        seed: Chooses the episode.
    """
    from rl_pareto.report.video.film import write_video

    if len(paths) < 2:
        raise ValueError("Name a trial and a file: rl-pareto video TRIAL_DIR OUT.mp4")
    write_video(paths[:-1], Path(paths[-1]), seed=seed)
    print(paths[-1])


@app.command(sort_key=7)
def ui(folder: str, /, *, port: Port = 5000) -> None:
    """Open a sweep's curves in MLflow, on this machine only.

    Args:
        folder: A sweep's folder or URI.
        port: The port to listen on.
    """
    from rl_pareto.cli import terminal
    from rl_pareto.store.folder import Folder
    from rl_pareto.tracking import tracker

    tracker.serve_ui(Folder.at(folder), port, terminal.make_console())


@app.command(name="list", sort_key=8)
def list_(
    env: str | None = None,
    algorithm: str | None = None,
    /,
    *,
    engine: Engine | None = None,
    changes: Changes = None,
) -> None:
    """Show the algorithms, environments, example sweeps and settings.

    Args:
        env: Show just the settings, with the values that this environment would get.
        algorithm: Likewise for this algorithm, in either order. Default: control.
        engine: Default: the environment's usual one.
    """
    from rl_pareto.cli import listing, terminal

    console = terminal.make_console()
    if env:
        listing.print_settings(console, [env, *filter(None, [algorithm])], engine, changes or ())
    elif engine or changes:
        raise ValueError("Name an environment to see the effect of --engine or --set.")
    else:
        listing.print_all(console)


@app.command(sort_key=9)
def archive(folder: str, /, *more: str, out: str, policies: bool = False) -> None:
    """Copy finished trials as small summaries, which give the same report.

    Args:
        folder: A sweep's folder or URI.
        more: Further sweeps.
        out: The folder to copy them to.
        policies: Keep the policies too.
    """
    from rl_pareto.store.archive import archive

    print(f"{len(archive([folder, *more], out, policies=policies))} trials in {out}")


@app.command(sort_key=10)
def prepare() -> None:
    """Install the reference engine now, instead of at its first use."""
    from rl_pareto.envs import reference

    reference.prepare()
    print("The reference engine is ready.")


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def _complain(text: str) -> None:
    from rl_pareto.cli.terminal import printable

    print(printable(scrub(text)), file=sys.stderr)


class _Notices(logging.Handler):
    """Each of the library's warnings, once."""

    def __init__(self) -> None:
        super().__init__()
        self.shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self.shown:
            self.shown.add(text)
            _complain(f"Warning: {text}")


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit codes: 1 if a trial failed or the arguments are wrong, 2 for other bad input."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Work is spread over processes instead.
    sys.path.append(str(Path.cwd()))  # For my_module:MyEnv-v0. Last, so that it shadows nothing.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A name that cannot be shown stops no sweep.
    logging.getLogger("rl_pareto").handlers[:] = [_Notices()]
    logging.getLogger("rl_pareto").propagate = False
    faulthandler.enable(2)  # A simulator that crashes this process is named.
    try:
        return app(arguments)
    except BrokenPipeError:
        return 141
    except (ValueError, OSError, UserCodeError) as error:
        if os.environ.get("RL_PARETO_TRACEBACK"):
            raise
        _complain(f"Error: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
    except Exception:
        _complain(traceback.format_exc())
        return 1
