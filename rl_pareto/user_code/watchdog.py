"""Turning a hang or an exit in a user's code into an error that says where it happened."""

import faulthandler
import re
import signal
import sys
import threading
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import IO, Any

TIMEOUT = 60.0
"""The seconds that one call of a user's code may take, unless the sweep says otherwise."""
HELPER = "pareto-helper"  # Linux keeps 15 characters.
"""Threads whose names begin so are watched too. A user's own may rightly run for ever."""

_CALLERS = (
    "rl_pareto.envs.gymnasium.adapter",
    "rl_pareto.envs.gymnasium.registered",
    "rl_pareto.envs.gymnasium.vector",
    "rl_pareto.user_code.imports",
)
"""Whatever these call is timed too: a user's class may inherit its `step` from a library."""
_TICK, _GRACE = 0.25, 5.0
_ADVICE = "If it is only slow, raise the sweep's `timeout`."


class UserCodeError(RuntimeError):
    pass


class _Interrupt(BaseException):
    """Out of reach of a user's `except Exception`."""


@contextmanager
def watching(
    modules: Collection[str], timeout: float, log: IO[Any] | None = None
) -> Iterator[None]:
    """Raise UserCodeError if the block exits, or stays in one call of `modules` for too long.

    A thread looks at the stack now and then, so the calls themselves cost nothing more.

    Args:
        log: compiled code may be impossible to interrupt. Given a file, the process then writes
            its stack there and ends.
    """
    done, watched = threading.Event(), threading.get_ident()
    can_interrupt = threading.current_thread() is threading.main_thread()

    def watch() -> None:
        calls, waited = dict[FrameType, float](), 0.0
        while True:
            if log and waited < timeout:
                faulthandler.dump_traceback_later(timeout - waited + _GRACE, exit=True, file=log)
            if done.wait(_TICK):
                return faulthandler.cancel_dump_traceback_later() if log else None
            helpers = (own.ident for own in threading.enumerate() if own.name.startswith(HELPER))
            frames = map(sys._current_frames().get, (watched, *filter(None, helpers)))
            latest = filter(None, (_user_call(frame, modules) for frame in frames))
            calls = {call: calls.get(call, -_TICK) + _TICK for call in latest}
            waited = max(calls.values(), default=0.0)
            if waited >= timeout and can_interrupt:
                signal.pthread_kill(watched, signal.SIGALRM)

    def interrupt(number: int, frame: FrameType | None) -> None:
        if _user_call(frame, modules):
            raise _Interrupt

    previous = signal.signal(signal.SIGALRM, interrupt) if can_interrupt else None
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except _Interrupt as error:
        message = f"No answer for {timeout:g} s from {_place(error, modules)}. {_ADVICE}"
        raise UserCodeError(message) from error
    except SystemExit as error:
        if not _frames(error, modules):
            raise  # Ray ends its workers this way.
        raise UserCodeError(f"sys.exit({error.code!r}) in {_place(error, modules)}.") from error
    finally:
        done.set()
        watcher.join()
        if can_interrupt:
            signal.signal(signal.SIGALRM, previous or signal.SIG_DFL)


def last_words(log: str) -> str | None:
    """Why a process died, from what `faulthandler` wrote; None if it wrote nothing."""
    if not (found := re.search(r"^(?:Fatal Python error: (.*)|Timeout \()", log, re.M)):
        return None
    crash = found[1]
    stacks = re.findall(r"^(?:Current t|T)hread 0x.*(?:\n  .*)*", log[found.end() :], re.M)
    # A crash marks its thread. After a timeout, the main thread comes last.
    marked = [own for own in stacks if ("Current thread" if crash else f"[{HELPER}") in own]
    frames = re.findall(r"File (.*)", "\n".join(marked + stacks[-1:])) or ["no file"]
    place = next(
        (f for f in frames if "/lib/python" not in f and "/rl_pareto/" not in f), frames[0]
    )
    return f"{crash} at {place}." if crash else f"No answer from {place}. {_ADVICE}"


def _is_users(frame: FrameType, modules: Collection[str]) -> bool:
    name, caller = (f.f_globals.get("__name__", "") if f else "" for f in (frame, frame.f_back))
    return name in modules or (caller in _CALLERS and not name.startswith("rl_pareto."))


def _user_call(frame: FrameType | None, modules: Collection[str]) -> FrameType | None:
    """The outermost call of the user's code that is under way."""
    calls = [f for f, _ in traceback.walk_stack(frame) if _is_users(f, modules)] if frame else []
    return calls[-1] if calls else None


def _frames(error: BaseException, modules: Collection[str]) -> list[tuple[FrameType, int]]:
    """The user's own frames or, failing that, all from the call of an environment onwards."""
    frames = list(traceback.walk_tb(error.__traceback__))
    names = [frame.f_globals.get("__name__") for frame, _ in frames]
    own = [pair for pair, name in zip(frames, names, strict=True) if name in modules]
    called = next((i + 1 for i, name in enumerate(names) if name in _CALLERS), len(frames))
    return own or [pair for pair in frames[called:] if pair[0].f_globals is not globals()]


def _place(error: BaseException, modules: Collection[str]) -> str:
    frame, line = _frames(error, modules)[-1]
    return f"{frame.f_code.co_qualname} ({frame.f_code.co_filename}, line {line})"
