"""Lays the functions out as Lambda does, and runs each in a process of its own."""

import importlib.util
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from dev.bench.report import Report, verified
from dev.bench.stub import Stub
from dev.isolation import isolated_environment
from snowfence.testing import sqs_event

# The function, the module's layer, and what these functions use of AWS's Powertools layer.
SHIPPED = ("functions", "snowfence", "aws_lambda_powertools", "typing_extensions")
_LIMIT_SECONDS = 300
_order_numbers = itertools.count()

Invoke = Callable[[int, float], Report]
"""Sends a batch of so many new orders, each of which takes so many seconds."""


@dataclass(frozen=True)
class Function:
    library: Literal["snowfence", "powertools"]
    idempotent: bool = False
    concurrency: int = 1

    @property
    def module(self) -> str:
        return f"functions.{self.library}_{'idempotent' if self.idempotent else 'plain'}"


class Deployment:
    """Two copies of the shipped code: one that gets bytecode, and one that never does."""

    def __init__(self, folder: Path, stub: Stub) -> None:
        self._folder = folder
        self._stub = stub
        _copy_shipped_code(folder / "compiled")
        shutil.copytree(folder / "compiled", folder / "source")

    def compile(self, function: Function) -> None:
        """Writes bytecode for all that `function` imports, the libraries' included."""
        with self._process(function, "compiled", []) as invoke:
            invoke(1, 0)

    @contextmanager
    def start(self, function: Function, *, bytecode: bool = True) -> Iterator[Invoke]:
        with self._process(function, "compiled" if bytecode else "source", ["-B"]) as invoke:

            def checked(count: int, seconds: float) -> Report:
                report = invoke(count, seconds)
                _check_bytecode(report, function, bytecode)
                return report

            yield checked

    @contextmanager
    def _process(self, function: Function, copy: str, flags: list[str]) -> Iterator[Invoke]:
        with (
            tempfile.NamedTemporaryFile(dir=self._folder) as output,
            Path(output.name).open() as log,
            subprocess.Popen(
                [sys.executable, *flags, "-m", "functions.runtime", function.module],
                cwd=self._folder / copy,
                env=self._environment(function),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                text=True,
            ) as process,
        ):
            limit = threading.Timer(_LIMIT_SECONDS, process.kill)
            limit.start()
            try:
                yield lambda count, seconds: self._invoke(function, process, log, count, seconds)
            finally:
                limit.cancel()
                process.kill()

    def _invoke(
        self,
        function: Function,
        process: "subprocess.Popen[str]",
        log: IO[str],
        count: int,
        seconds: float,
    ) -> Report:
        assert process.stdin and process.stdout
        ids = [f"order-{next(_order_numbers)}" for _ in range(count)]
        event = sqs_event(*({"order_id": each, "seconds": seconds} for each in ids))
        print(json.dumps(event), file=process.stdin, flush=True)
        if not (line := process.stdout.readline()):
            raise RuntimeError(f"{function.module} ended without a response:\n{log.read()}")
        report = Report(**json.loads(line), calls=self._stub.take_calls(), log=log.read())
        return verified(report, ids, idempotent=function.idempotent)

    def _environment(self, function: Function) -> dict[str, str]:
        endpoint = self._stub.endpoint
        # Nothing is inherited, since PYTHON* variables would change what is measured.
        environment = isolated_environment(endpoint, base={}) | {
            "PYTHONPYCACHEPREFIX": str(self._folder / "bytecode"),
            "BENCH_CONCURRENCY": str(function.concurrency),
            "BENCH_TABLE": "bench",
        }
        if function.idempotent:
            environment |= {
                "SNOWFENCE_QUEUE_URL": f"{endpoint}/123456789012/test",
                "SNOWFENCE_DEAD_LETTER_QUEUE_URL": f"{endpoint}/123456789012/test-dlq",
                "SNOWFENCE_LEDGER_TABLE": "bench",
            }
        return environment


def _copy_shipped_code(to: Path) -> None:
    for name in ("dev.bench.functions", *SHIPPED[1:]):
        spec = importlib.util.find_spec(name)
        assert spec and spec.origin
        origin = Path(spec.origin)
        if spec.submodule_search_locations:
            no_bytecode = shutil.ignore_patterns("__pycache__")
            shutil.copytree(origin.parent, to / origin.parent.name, ignore=no_bytecode)
        else:
            shutil.copy(origin, to)


def _check_bytecode(report: Report, function: Function, bytecode: bool) -> None:
    found = set(report.from_source)
    needed = {"functions", "aws_lambda_powertools", function.library} & set(SHIPPED)
    if not (not found if bytecode else needed <= found <= set(SHIPPED)):
        raise RuntimeError(f"With bytecode={bytecode}, {function.module} compiled {sorted(found)}.")
