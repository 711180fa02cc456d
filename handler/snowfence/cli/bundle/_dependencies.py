"""Has uv install the function's dependencies for Lambda's platform."""

import re
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

from snowfence.cli._errors import CommandError
from snowfence.cli._terminal import warn
from snowfence.cli.bundle._platform import Platform
from snowfence.cli.bundle._sources import Files

# What an installer adds. It holds local paths and times, and nothing runs it in Lambda.
_INSTALLERS_OWN = re.compile(
    r"\.lock|(bin|Scripts)/.*|(.*/)?__pycache__/.*"
    r"|[^/]+\.dist-info/(RECORD|INSTALLER|REQUESTED|direct_url\.json|uv_\w+\.json)"
)


def find_manifest(directory: Path, given: Path | None) -> Path | None:
    """The file that lists the dependencies, if any does."""
    usual = (directory / "requirements.txt", directory / "pyproject.toml")
    path = given or next((each for each in usual if each.exists()), None)
    if path and path.name == "pyproject.toml" and not _declares_project(path):
        return None
    return path


def _declares_project(pyproject: Path) -> bool:
    try:
        tables = tomllib.loads(pyproject.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise CommandError(f"{pyproject} is not valid TOML: {error}.") from None
    project = tables.get("project", {})
    if "dependencies" not in project and "poetry" in tables.get("tool", {}):
        raise CommandError(
            f"{pyproject} lists dependencies for Poetry alone. "
            "Run `poetry export -o requirements.txt` in that folder first."
        )
    return bool(project)


def install(manifest: Path | None, needs: Sequence[str], platform: Platform, work: Path) -> Files:
    target, excludes = work / "site", work / "excludes.txt"
    # However the requirements name snowfence, the zip gets this installed copy.
    excludes.write_text("snowfence\n", encoding="utf-8")
    command: list[str | Path] = [
        *("pip", "install", "--target", target, "--excludes", excludes),
        *("--python", sys.executable, "--python-version", platform.python),
        *("--python-platform", platform.wheels, "--no-editable", "--link-mode", "copy"),
        *needs,
    ]
    folder = manifest.parent if manifest else work
    if manifest:
        command += ["--requirements", manifest.name, *_locked_versions(manifest, work)]
    wheels_only = run_uv([*command, "--only-binary", ":all:"], folder)
    if wheels_only.returncode:
        # Folders, git repositories and some old packages must be built. Never from uv's cache,
        # which does not notice that a folder's code has changed.
        built = run_uv([*command, "--no-cache"], folder)
        _check(
            built, f"uv could not install the dependencies for Lambda's {platform.architecture}."
        )
        _refuse_host_binaries(target)
    files = {each.relative_to(target).as_posix(): each for each in target.rglob("*")}
    return {
        name: path
        for name, path in files.items()
        if path.is_file() and not _INSTALLERS_OWN.fullmatch(name)
    }


def run_uv(arguments: Sequence[str | Path], folder: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [find_uv_bin(), "--no-progress", "--color", "never", *arguments],
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


def _locked_versions(manifest: Path, work: Path) -> list[str | Path]:
    if manifest.name != "pyproject.toml" or not manifest.with_name("uv.lock").exists():
        return []
    pins = work / "pins.txt"
    export = ["export", "--frozen", "--no-hashes", "--no-emit-local", "--no-default-groups"]
    exported = run_uv([*export, "--no-emit-package", "snowfence", "-o", pins], manifest.parent)
    _check(exported, "uv could not read uv.lock. Run `uv lock` again.")
    return ["--constraints", pins]


def _check(process: subprocess.CompletedProcess[str], problem: str) -> None:
    if process.returncode:
        for line in process.stderr.splitlines():
            warn(line)
        raise CommandError(f"{problem} Its own words are above.")


def _refuse_host_binaries(target: Path) -> None:
    for wheel in target.glob("*.dist-info/WHEEL"):
        if not re.search(r"^Tag: \S+-(any|manylinux)", wheel.read_text("utf-8"), re.MULTILINE):
            raise CommandError(
                f"{wheel.parent.stem} has no wheel for Lambda, and compiled here it may not run "
                "there. Use a version that has one, another --architecture, or a container image."
            )
