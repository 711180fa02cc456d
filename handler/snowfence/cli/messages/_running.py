"""Runs a handler in a process of its own.

There it can crash or print without harming the report, and Ctrl-C ends it whatever it catches.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from snowfence.cli._errors import CommandError
from snowfence.cli.messages._inputs import Input

_STDERR = 2


@dataclass(frozen=True, kw_only=True)
class Fate:
    message: str
    fate: str
    errors: list[str]


@dataclass(frozen=True, kw_only=True)
class Target:
    directory: Path
    module: str
    function: str


def parse_target(text: str) -> Target:
    """app:handler, app.handler as in Lambda, or either with a folder or .py."""
    path, _, function = text.rpartition(":" if ":" in Path(text).name else ".")
    module = Path(path).name.removesuffix(".py")
    if not (module and function.isidentifier()) or function == "py":
        raise CommandError(
            f"{text!r} names no function. Write it as app:handler or src/app:handler."
        )
    return Target(directory=Path(path).parent.resolve(), module=module, function=function)


def run_all(
    target: Target, inputs: Sequence[Input], *, max_attempts: int, timeout_seconds: int
) -> Iterator[Fate]:
    done = 0
    while done < len(inputs):
        job = {
            "directory": str(target.directory),
            "module": target.module,
            "function": target.function,
            "max_attempts": max_attempts,
            "timeout_seconds": timeout_seconds,
            "records": [each.record for each in inputs[done:]],
        }
        lines, exit_code = _run_process(job)
        if exit_code is not None and (not lines or lines[0]["problem"]):
            why = lines[0]["problem"] if lines else f"The process ended with code {exit_code}."
            raise CommandError(f"Cannot load {target.module}:{target.function}. {why}")
        for line in lines[1:]:
            yield Fate(message=inputs[done].label, **line)
            done += 1
        if exit_code is None:
            raise KeyboardInterrupt
        if done < len(inputs):
            error = f"The process ended with code {exit_code}."
            yield Fate(message=inputs[done].label, fate="crashed", errors=[error])
            done += 1


def _run_process(job: object) -> tuple[list[dict[str, Any]], int | None]:
    """What the process wrote, and its exit code: None after Ctrl-C."""
    # Files rather than stdin and stdout, which stay free for breakpoint().
    with TemporaryDirectory(prefix="snowfence-") as folder:
        job_path, results_path = Path(folder, "job.json"), Path(folder, "results.jsonl")
        job_path.write_text(json.dumps(job), encoding="utf-8")
        results_path.touch()
        exit_code = None
        with suppress(KeyboardInterrupt):
            exit_code = subprocess.call(
                [sys.executable, "-Pum", f"{__package__}._runner", job_path, results_path],
                stdout=_STDERR,
                env={"POWERTOOLS_METRICS_DISABLED": "true"} | dict(os.environ),
            )
        lines = results_path.read_text(encoding="utf-8").splitlines()
    return [json.loads(each) for each in lines], exit_code
