"""The demo's steps, and how it ends."""

import os
import shlex
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from subprocess import CalledProcessError
from tempfile import TemporaryDirectory

from botocore.exceptions import BotoCoreError, ClientError
from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner

from dev import emulator, processes
from dev.demo.applying import EXAMPLE, apply_example
from dev.demo.display import orders_table, step
from dev.demo.orders import ORDERS, OrdersStack, Snapshot
from dev.isolation import isolated_environment
from dev.toolchain import ROOT, TERRAFORM

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

console = Console(highlight=False)
errors = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)


def demo() -> list[str]:
    """What went otherwise than it should."""
    console.print("[bold]snowfence demo[/]: 2 to 3 minutes, on an emulator, with no AWS account\n")
    _install()
    with ExitStack() as stack:
        with step(console, "Starting the emulator", "Started the emulator"):
            aws = stack.enter_context(emulator.running())
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="snowfence-demo-")))
        with step(console, f"Applying {EXAMPLE} (about 90 s)", f"Applied {EXAMPLE}") as report:
            outputs = apply_example(aws, folder, report)
        orders = OrdersStack(aws, outputs)
        snapshot = _send_and_watch(orders)
        console.print(f"[bold]$ snowfence dlq list {orders.queue_name}")
        orders.list_dead_letters()
        console.print()
    return snapshot.faults()


def _install() -> None:
    if not (TERRAFORM.is_installed() and emulator.is_installed()):
        tools = "Terraform and the emulator into .tools"
        with step(console, f"Installing {tools}", f"Installed {tools}"):
            processes.run([sys.executable, "-m", "dev.toolchain", TERRAFORM.name], cwd=ROOT)
            processes.run([sys.executable, "-m", "dev.emulator"], cwd=ROOT)


def _send_and_watch(orders: OrdersStack) -> Snapshot:
    sent = orders.send(ORDERS)
    console.print(f"[green]✓[/] Sent {len(ORDERS)} messages, to be handled as one batch")
    waiting = Spinner("dots", style="green")
    with Live(console=console, transient=True) as live:
        for snapshot in orders.watch(sent):
            waiting.update(text=f"Waiting for retries (about 40 s): {snapshot.still_queued} queued")
            live.update(Group(orders_table(snapshot), waiting))
    console.print(orders_table(snapshot))
    return snapshot


def _stop(number: int, frame: object) -> None:
    # A second Ctrl-C must not cut the cleaning up short.
    for each in _STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt(number)


def main() -> int:
    environment = isolated_environment()
    os.environ.clear()
    os.environ.update(environment)
    for each in _STOP_SIGNALS:
        signal.signal(each, _stop)
    try:
        faults = demo()
    except KeyboardInterrupt as interrupt:
        errors.print("\nInterrupted. Everything that the demo started has been stopped.")
        return 128 + int(interrupt.args[0])
    except CalledProcessError as error:
        command = shlex.join(map(str, error.cmd))
        faults = [f"{command} ended with status {error.returncode}.", error.output or ""]
    except (emulator.EmulatorError, BotoCoreError, ClientError) as error:
        faults = [str(error)]
    if faults:
        errors.print("The demo failed.", style="bold red")
        errors.print("\n".join(faults))
        return 1
    console.print("[green]✓[/] Each bad message cost only itself. The emulator is stopped.")
    console.print(f"  Read next: {EXAMPLE}/main.tf and {EXAMPLE}/src/app.py")
    return 0


if __name__ == "__main__":
    sys.exit(main())
