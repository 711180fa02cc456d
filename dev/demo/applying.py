"""Applies a copy of examples/orders to the emulator."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

from dev import processes
from dev.checkout import copy_checkout
from dev.demo.orders import SHORT_TIMINGS
from dev.emulator import Emulator
from dev.toolchain import TERRAFORM, terraform_environment

EXAMPLE = "examples/orders"


def apply_example(
    emulator: Emulator, folder: Path, report: Callable[[str], None]
) -> dict[str, Any]:
    """Works in `folder`, tells `report` how far it is, and returns the example's outputs."""
    root = copy_checkout(folder, EXAMPLE) / EXAMPLE
    variables = SHORT_TIMINGS | {"powertools_layer_arn": emulator.publish_powertools_layer()}
    (root / "terraform.tfvars.json").write_text(json.dumps(variables))
    # A provider that is killed leaves its socket in TMPDIR.
    environment = terraform_environment(emulator.endpoint) | {"TMPDIR": str(folder)}
    progress = _Progress(report)

    def terraform(*arguments: str, on_line: Callable[[str], None] = lambda line: None) -> str:
        return processes.run([TERRAFORM.path, *arguments], on_line, cwd=root, env=environment)

    terraform("init", "-no-color")
    try:
        terraform("apply", "-auto-approve", "-json", on_line=progress.read)
    except CalledProcessError as error:
        error.output = "\n".join(progress.errors)
        raise
    outputs = json.loads(terraform("output", "-json"))
    return {name: output["value"] for name, output in outputs.items()}


class _Progress:
    """Follows the output of `terraform apply -json`."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report
        self._creations: Counter[str] = Counter()
        self.errors: list[str] = []

    def read(self, line: str) -> None:
        match json.loads(line) if line.startswith("{") else line:
            case {"type": kind, "change": {"action": "create"}} | {
                "type": kind,
                "hook": {"action": "create"},
            }:
                self._creations[kind] += 1
                made, planned = self._creations["apply_complete"], self._creations["planned_change"]
                self._report(f"{made} of {planned} resources")
            case {"diagnostic": {"severity": "error", "summary": summary, "detail": detail}}:
                self.errors.append(f"{summary}\n{detail}")
            case str():
                self.errors.append(line)
