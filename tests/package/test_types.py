import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "checker",
    [["mypy", "--strict"], ["pyright", "--warnings", "--pythonpath", sys.executable]],
    ids=["mypy", "pyright"],
)
def test_the_usage_file_type_checks(checker, tmp_path, monkeypatch):
    # Or pyright's launcher would ask the package index for a newer version.
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")
    shutil.copy(Path(__file__).with_name("usage.py"), tmp_path)
    command = [sys.executable, "-m", *checker, "usage.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
