"""Chooses the files that ship: the user's own, and this copy of snowfence."""

import os
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

import snowfence

Files = dict[str, Path]
"""By name in the zip."""

# What the Terraform module leaves out of source_dir, and build products that hold local paths.
_NOT_SHIPPED = (
    ".*",
    "*.env",
    "__pycache__",
    "*.pyc",
    "*.egg-info",
    "*.tf",
    "*.tf.json",
    "*.tfstate",
    "*.tfstate.*",
    "*.tfvars",
    "*.tfvars.json",
    "*.tfplan",
    "*.plan",
    "tfplan",
    "tfplan.*",
    "plan.out",
)
_NOT_SHIPPED_AT_THE_TOP = ("requirements*.txt", "pyproject.toml", "uv.lock", "function.zip")


def own_files(directory: Path, output: Path) -> Files:
    return {
        name: path
        for name, path in _walk(directory)
        if ("/" in name or not _matches(name, _NOT_SHIPPED_AT_THE_TOP))
        and path.resolve() != output.resolve()
    }


def snowfence_files() -> Files:
    package = Path(snowfence.__file__).parent
    return {
        f"snowfence/{name}": path for name, path in _walk(package) if not name.startswith("cli/")
    }


def _walk(root: Path) -> Iterator[tuple[str, Path]]:
    for folder, folders, files in os.walk(root, onerror=_raise, followlinks=True):
        here = Path(folder)
        folders[:] = [each for each in folders if _is_shipped_folder(here / each)]
        for each in files:
            if not _matches(each, _NOT_SHIPPED):
                yield (here / each).relative_to(root).as_posix(), here / each


def _is_shipped_folder(folder: Path) -> bool:
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
    loops = folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve())
    return not (_matches(folder.name, _NOT_SHIPPED) or is_environment or loops)


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(name.lower(), pattern) for pattern in patterns)


def _raise(error: OSError) -> None:
    raise error
