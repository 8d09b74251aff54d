"""Time one contender in a process of its own, so that it can be capped and its memory read."""

import multiprocessing
import os
import re
import signal
import statistics
import time
import traceback
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

# Does the imports and set-up that are not timed, and returns the work that is.
Prepare = Callable[[], Callable[[], Any]]
# Turns the work's result into named figures, such as a score and the distance from the optimum.
Judge = Callable[[Any], Mapping[str, Any]]

# Quick work is repeated for this many seconds, after a first run that warms it up.
_REPEAT_SECONDS = 1.0


@dataclass(frozen=True)
class Trial:
    """One measurement. `failure` says why there is none; `capped` that `seconds` is a floor."""

    seconds: float = float("nan")
    megabytes: float = float("nan")
    figures: Mapping[str, Any] = field(default_factory=dict)
    warned: tuple[str, ...] = ()
    capped: bool = False
    failure: str | None = None


def resident_megabytes(kind: str = "VmRSS") -> float:
    """This process's memory now or, with "VmHWM", at its peak. Linux only."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{kind}:\s*(\d+)", status)[0]) / 1024


def run_trial(prepare: Prepare, judge: Judge, cap: float) -> Trial:
    """Fork, prepare, time the work for at most `cap` seconds, and judge its result."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_child, args=(prepare, judge, sender))
    child.start()
    sender.close()
    try:
        # The child sends None when the work starts and again when it ends, then its Trial.
        message = receiver.recv()
        if message is None and not receiver.poll(cap):
            return Trial(seconds=cap, capped=True)
        while message is None:
            message = receiver.recv()
        return message
    except EOFError:
        return Trial(failure="its process crashed")
    finally:
        # The whole group, so that no worker which the contender started competes with the next.
        os.killpg(child.pid, signal.SIGKILL)
        child.join()


def _child(prepare: Prepare, judge: Judge, sender: Connection) -> None:
    os.setpgrp()
    try:
        work = prepare()
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before = resident_megabytes()
        sender.send(None)
        with warnings.catch_warnings(record=True) as caught:
            seconds, result = _timed(work)
            megabytes = resident_megabytes("VmHWM") - before
            sender.send(None)
            repeats: list[float] = []
            while seconds < 2 * _REPEAT_SECONDS and sum(repeats) < _REPEAT_SECONDS:
                repeats.append(_timed(work)[0])
        warned = tuple(sorted({warning.category.__name__ for warning in caught}))
        sender.send(
            Trial(statistics.median(repeats or [seconds]), megabytes, judge(result), warned)
        )
    except ImportError as error:
        sender.send(Trial(failure=f"{error.name} is not installed"))
    except Exception as error:
        traceback.print_exc()
        sender.send(Trial(failure=f"it raised {type(error).__name__}"))


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result
