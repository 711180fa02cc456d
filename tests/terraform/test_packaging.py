"""The zips, with the module fetched by git and the plan applied in another checkout.

Only the steps that write zips are applied, so no emulator is needed.
"""

import os
import shutil
import subprocess
import zipfile

import pytest

from dev.toolchain import ROOT
from tests.terraform.workspace import Workspace, checkout, write_files

pytestmark = pytest.mark.terraform_cli

SHIPPED = {"logo.png": bytes(range(256)), "lib/rates.json": b"{}", "lib/__init__.py": b""}
LEFT_OUT = [
    ".env",
    ".git/config",
    "lib/.env.production",
    "__pycache__/app.cpython-313.pyc",
    "lib/__pycache__/rates.cpython-313.pyc",
    "terraform.tfstate",
    "terraform.tfstate.backup",
    "terraform.tfstate.d/live/terraform.tfstate",
    "live.tfvars",
    "lib/live.auto.tfvars.json",
    "tfplan",
    "live.tfplan",
    "plan.out",
    "tfplan.json",
    "lib/prod.env",
    "secrets.tf",
    "venv/pyvenv.cfg",
    "venv/lib/big.py",
]
ZIPS = [f"-target=module.orders.module.function.data.archive_file.{n}" for n in ("code", "layer")]


def commit_all(folder):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    isolated = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
    for arguments in (["init"], ["add", "."], ["commit", "-m", "test"]):
        subprocess.run(git + arguments, cwd=folder, env=isolated, check=True, capture_output=True)


@pytest.fixture(scope="module")
def jobs(endpoint, tmp_path_factory):
    """A pipeline's two jobs, each with its own copy of examples/orders."""
    base = tmp_path_factory.mktemp("packaging")
    repository = checkout(base / "snowfence")
    write_files(repository, {"handler/snowfence/__pycache__/stale.cpython-311.pyc": "stale"})
    commit_all(repository)
    for job in ("plan", "apply"):
        main = shutil.copytree(repository / "examples/orders", base / job) / "main.tf"
        main.write_text(main.read_text().replace('"../.."', f'"git::{repository.as_uri()}"'))
        write_files(base / job / "src", SHIPPED)
    # The checkouts differ in all that should not matter.
    write_files(base / "plan/src", dict.fromkeys(LEFT_OUT, "secret"))
    (base / "apply/src/app.py").chmod(0o600)
    os.utime(base / "apply/src/app.py", (0, 0))

    planner, applier = (Workspace(base / job, endpoint).init() for job in ("plan", "apply"))
    planner.run("plan", "-out=tfplan", *ZIPS)
    shutil.copy(planner.folder / "tfplan", applier.folder)
    applier.run("apply", "tfplan")
    shutil.copy(applier.folder / "terraform.tfstate", planner.folder)
    return planner, applier


@pytest.fixture(scope="module")
def next_plan(jobs):
    return jobs[0].plan().module("orders")


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_secrets_state_and_caches_in_source_dir_do_not_ship(jobs, next_plan):
    code = {path.name: path.read_bytes() for path in ROOT.glob("examples/orders/src/*.py")}
    assert contents(jobs[0].folder / next_plan.function["filename"]) == code | SHIPPED


def test_layer_is_the_package_without_its_command_line(jobs, next_plan):
    package = jobs[0].folder.parent / "snowfence/handler"
    expected = {
        f"python/{path.relative_to(package)}": path.read_bytes()
        for path in package.glob("snowfence/**/*")
        if path.is_file()
        and not {"cli", "__pycache__", "py.typed"} & set(path.relative_to(package).parts)
    }
    layer = contents(jobs[0].folder / next_plan.one("aws_lambda_layer_version")["filename"])
    assert "python/snowfence/__init__.py" in layer
    assert layer == expected


@pytest.mark.parametrize("kind", ["aws_lambda_function", "aws_lambda_layer_version"])
def test_saved_plan_writes_the_same_zip_in_another_checkout(jobs, next_plan, kind):
    planned, applied = (job.folder / next_plan.one(kind)["filename"] for job in jobs)
    assert planned.read_bytes() == applied.read_bytes()


def test_code_applied_from_another_checkout_plans_no_change(next_plan):
    changes = next_plan.module("function").changes("terraform_data")
    assert [each["change"]["actions"] for each in changes] == [["no-op"], ["no-op"]]


def test_code_that_changed_after_the_plan_is_not_applied(jobs):
    applier = jobs[1]
    write_files(applier.folder, {"src/new.py": "planned = True"})
    applier.run("plan", "-out=changed.tfplan", *ZIPS)
    write_files(applier.folder, {"src/new.py": "planned = False"})
    result = applier.run("apply", "-no-color", "changed.tfplan", check=False)
    assert result.returncode == 1
    assert "are not those that were planned" in " ".join(result.stderr.split())
