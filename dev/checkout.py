"""Copies of the repository, for Terraform to write in."""

import shutil
from pathlib import Path

from dev.toolchain import ROOT

# Someone may have applied an example to a real account. Their state and settings stay behind.
_LEFT_OUT = shutil.ignore_patterns(
    ".*", "__pycache__", "*.tfstate", "*.tfstate.*", "*.tfvars", "*.tfvars.json", "*override.tf"
)


def copy_checkout(destination: Path, *folders: str) -> Path:
    """Copies the module, the package that it ships and `folders`, each to its usual place."""
    for folder in ("modules", "handler", *folders):
        shutil.copytree(ROOT / folder, destination / folder, ignore=_LEFT_OUT)
    for file in ROOT.glob("*.tf"):
        shutil.copy(file, destination)
    return destination
