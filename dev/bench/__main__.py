"""`make bench`: prints the figures. RECORD=1 also writes them into the README and docs/."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.markdown import Markdown

from dev.bench import cases, chart, cost, page, splits, tables, throttle
from dev.bench.deployment import Deployment
from dev.bench.figures import Figure
from dev.bench.rounds import Rounds
from dev.bench.stub import running_stub
from dev.drill import comparison as drill
from dev.isolation import isolated_environment
from dev.outages import backlogs, everyday, tenant_comparison
from dev.outages import comparison as outages

_ROOT = Path(__file__).parents[2]
_CASES = (*cases.TIMED, "cost", "splits", "outages", "everyday", "tenants", "backlogs", "drill")
_SIMULATED = ("everyday", "backlogs", "bulk calls", "rate")
_MISCALIBRATED = "The machine was too busy to hold a process to its share."
_console = Console()


class Findings:
    """Measures cases, and prints each table as soon as it has it."""

    def __init__(self) -> None:
        self.sections = {"setup": tables.setup(os.getloadavg()[0])}
        """By the names of their places in the docs."""
        self.figures: list[Figure] = []
        self.faults: list[drill.Row] = []
        self.troubles: list[outages.Row] = []
        self.doubts: list[str] = []

    def calibrate(self) -> None:
        calibration = throttle.calibrate()
        self._add("throttle", tables.throttle_check(calibration))
        self.doubts += [] if calibration.true else [_MISCALIBRATED]

    def time(self, names: Sequence[str], rounds: Rounds) -> None:
        for name in names:
            _console.print(f"Timing {name}")
            self.figures += cases.TIMED[name](rounds)
        for table in (cases.ON_LAMBDA, cases.FULL_CORE, "jobs", "detail"):
            if some := [each for each in self.figures if each.table == table]:
                self._add(table, tables.speed(some))
        self.sections.pop("detail", None)

    def price(self, rounds: Rounds) -> None:
        self._add("cost", tables.dollars(cost.bills(rounds)))

    def split(self) -> None:
        with outages.quiet_processes() as pool:
            calls = zip(splits.LOADS, pool.map(splits.count, splits.LOADS), strict=True)
            self._add("bulk calls", tables.split_calls({load.title: it for load, it in calls}))

    def wait_out(self) -> None:
        self.troubles = outages.compare()
        self._add("outages", tables.outage_results(self.troubles))

    def live_through(self) -> None:
        with outages.quiet_processes() as pool:
            results = zip(everyday.CASES, pool.map(cases.run_everyday, everyday.CASES), strict=True)
            self._add("everyday", tables.everyday_results(dict(results)))

    def serve_customers(self) -> None:
        self._add("tenants", tables.tenant_results(tenant_comparison.compare()))

    def wait_in_line(self) -> None:
        with outages.quiet_processes() as pool:
            results = zip(backlogs.CASES, pool.map(backlogs.run, backlogs.CASES), strict=True)
            self._add("backlogs", tables.backlog_results(dict(results)))

    def drill(self) -> None:
        self.faults = drill.compare()
        self._add("drill", tables.drill_results(self.faults))
        self._add("rate", drill.pace(self.faults))
        self.doubts += [drill.STARVED] if drill.starved(self.faults) else []

    def _add(self, name: str, text: str) -> None:
        self.sections[name] = text
        _console.print(Markdown(f"### {name[0].upper()}{name[1:]}\n\n{text}"))


def main() -> int:
    arguments = _arguments()
    environment = isolated_environment()
    os.environ.clear()
    os.environ.update(environment)
    if not arguments.cases:
        _console.print("This takes about five minutes. Leave the machine otherwise idle.")
    found = _measure(arguments.cases or _CASES, arguments.rounds)
    if found.doubts:
        _console.print(*found.doubts, "Nothing is recorded.", style="yellow")
        return int(arguments.record)
    if not arguments.cases:
        drawing = Path("docs" if arguments.record else ".tools", "benchmarks.svg")
        chart.draw(_ROOT / drawing, tables.titled(found.figures, cases.CHARTED), found.faults)
        _console.print(f"Drew {drawing}.")
    if arguments.record:
        headline = tables.headline(found.figures, found.faults, found.troubles)
        simulated = {name: found.sections.pop(name) for name in _SIMULATED}
        _write("docs/internals/simulations.md", simulated)
        _write("docs/benchmarks.md", found.sections)
        _write("README.md", {"headline": headline})
    return 0


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("make bench", "make bench [RECORD=1 | CASE=NAME ROUNDS=N]")
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--rounds", type=int)
    arguments = parser.parse_args()
    if unknown := [each for each in arguments.cases if each not in _CASES]:
        parser.error(f"There is no case {unknown[0]!r}. Use any of: {' '.join(_CASES)}.")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error(f"ROUNDS is {arguments.rounds}. Set it to 1 or more.")
    if arguments.record and (arguments.cases or arguments.rounds):
        parser.error("Only a whole run is recorded. Leave out CASE and ROUNDS, or RECORD.")
    return arguments


def _measure(names: Sequence[str], round_count: int | None) -> Findings:
    found = Findings()
    timed = [each for each in names if each in cases.TIMED]
    if timed or "cost" in names:
        found.calibrate()
        with tempfile.TemporaryDirectory() as folder, running_stub(Path(folder)) as stub:
            rounds = Rounds(Deployment(Path(folder), stub), round_count)
            found.time(timed, rounds)
            if "cost" in names:
                found.price(rounds)
    for name, run in {
        "splits": found.split,
        "outages": found.wait_out,
        "everyday": found.live_through,
        "tenants": found.serve_customers,
        "backlogs": found.wait_in_line,
        "drill": found.drill,
    }.items():
        if name in names:
            run()
    return found


def _write(name: str, sections: dict[str, str]) -> None:
    path = _ROOT / name
    path.write_text(page.filled(path.read_text("utf-8"), sections), "utf-8")
    _console.print(f"Wrote the figures into {name}.")


if __name__ == "__main__":
    sys.exit(main())
