"""The reference, the tables of timings and every block of HCL in the docs, against the code."""

import json
import re

import pytest

from dev.toolchain import OLDEST_TERRAFORM, ROOT
from snowfence._decide.retries import backoff_seconds
from snowfence._queue_timing import DEFAULT_TIMEOUT_SECONDS, backstop_receives
from snowfence._settings import Settings
from tests.terraform.interface import SUBMODULES, blocks, inputs, outputs, parse
from tests.terraform.stacks import HANDLER
from tests.terraform.workspace import Workspace, call_for_each, checkout, write_files, write_zip

PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("examples/*/*.md")),
    *sorted(ROOT.glob("modules/*/*.md")),
]
SNIPPETS = {
    re.sub(r"\W", "-", f"{page.relative_to(ROOT)}-{number}"): text
    for page in PAGES
    for number, text in enumerate(re.findall(r"```hcl\n(.*?)```", page.read_text(), re.S), 1)
}
SOURCE = re.compile(r'git::[^"]*snowfence(?:\.git)?(?://(modules/\w+))?(?:\?ref=[^"]+)?')
BLOCK_KINDS = {
    "data",
    "locals",
    "module",
    "output",
    "provider",
    "resource",
    "terraform",
    "variable",
}
META_ARGUMENTS = {"source", "count", "for_each", "depends_on", "providers"}


def table(page, heading):
    """The rows, without backticks, of the table whose header starts with `heading`."""
    text = (ROOT / "docs" / page).read_text()
    lines = text[text.index(f"\n| {heading} |") :].strip().split("\n\n")[0].splitlines()[2:]
    return [[cell.strip().replace("`", "") for cell in line.split("|")[1:-1]] for line in lines]


def test_reference_lists_every_input_with_its_type_default_and_meaning():
    def default(variable):
        value = variable.get("default", "required")
        if "default" not in variable:
            return value
        return "" if value in (None, [], {}) else json.dumps(value)

    def kind(text):
        return re.search(r"\w+(\(\w+)?", text)[0]

    documented = table("reference/module.md", "Input | Type")
    assert [(name, kind(type_), *rest) for name, type_, *rest in documented] == [
        (name, kind(each["type"]), default(each), each["description"])
        for name, each in inputs(ROOT).items()
    ]


def test_reference_lists_every_output():
    declared = [[name, each["description"]] for name, each in outputs(ROOT).items()]
    assert table("reference/module.md", "Output") == declared


def test_each_submodule_has_a_readme_so_that_the_registry_lists_it():
    assert [name for name, path in SUBMODULES.items() if not (path / "README.md").exists()] == []


def test_a_submodules_default_is_the_roots():
    root = inputs(ROOT)
    differing = [
        (module, name)
        for module, folder in SUBMODULES.items()
        for name, each in inputs(folder).items()
        if name in root and "default" in each and each["default"] != root[name]["default"]
    ]
    # The mapping can tell from an existing queue's ARN. The root derives a timeout for forward.
    # Only the root has an archive, in which dead letters stay for longer than in their queue.
    assert [each for each in differing if each[1] != "timeout_seconds"] == [
        ("mapping", "fifo"),
        ("monitoring", "dead_letter_retention_seconds"),
        ("queue", "dead_letter_retention_seconds"),
    ]
    assert {
        inputs(SUBMODULES[each])["timeout_seconds"]["default"] for each in ("function", "queue")
    } == {DEFAULT_TIMEOUT_SECONDS}


@pytest.mark.parametrize("folder", [ROOT, *SUBMODULES.values()], ids=["root", *SUBMODULES])
def test_declared_floors_are_the_oldest_versions_that_the_tests_plan_with(folder):
    (declared,) = parse((folder / "versions.tf").read_text())["terraform"]
    floors = {"terraform": declared["required_version"]}
    for name, provider in declared["required_providers"][0].items():
        floors[f"terraform-provider-{name}"] = provider["version"]
    specs = {f"{name} {floor.removeprefix('>= ')}.*" for name, floor in floors.items()}
    assert specs <= set(OLDEST_TERRAFORM.specs)


@pytest.mark.parametrize(
    ("attempts", "window", "delays"), table("guides/tuning.md", "`max_attempts`")
)
def test_documented_delays_are_the_handlers(attempts, window, delays):
    settings = Settings(max_attempts=int(attempts), retry_window_seconds=int(window))
    assert delays == ", ".join(str(backoff_seconds(n, settings)) for n in range(1, int(attempts)))


def folder_of(call):
    source = SOURCE.fullmatch(call.get("source", "git::snowfence"))
    assert source, f"{call['source']} is not this repository's address."
    return ROOT / (source[1] or "")


@pytest.mark.parametrize("name", SNIPPETS)
def test_snippet_uses_only_inputs_and_outputs_that_exist(name):
    document = parse(SNIPPETS[name])
    calls = blocks(document, "module")
    # Bare arguments stand for lines of the root module's block.
    bare = {key: value for key, value in document.items() if key not in BLOCK_KINDS}
    for call in [bare, *calls.values()]:
        assert set(call) - META_ARGUMENTS <= set(inputs(folder_of(call)))
    for label, output in re.findall(r"\bmodule\.(\w+)\.(\w+)", SNIPPETS[name]):
        assert output in outputs(folder_of(calls.get(label, {})))


def is_whole(text):
    """Whether a snippet calls a module and declares all that it refers to."""
    document = parse(text)
    declared = {f"module.{label}" for label in blocks(document, "module")}
    declared |= {f"var.{k}" for k, v in blocks(document, "variable").items() if "default" in v}
    declared |= {f"local.{label}" for label in blocks(document, "locals")}
    declared |= {".".join(labels) for labels in re.findall(r'"(aws_\w+)" "(\w+)"', text)}
    used = set(re.findall(r"(?<![\w.])(?:data\.)?((?:aws_\w+|var|local|module)\.\w+)", text))
    calls = blocks(document, "module").values()
    return bool(calls) and all("source" in call for call in calls) and used <= declared


WHOLE = [name for name, text in SNIPPETS.items() if is_whole(text)]
TIMINGS = table("guides/tuning.md", "Inputs")


def write_snippet(folder, text):
    """Writes the snippet as a module, with stand-ins for the code that it names."""
    text = re.sub(r'(source_dir|package)(\s*=\s*)"[^"]*"', r'\1\2"${path.module}/\1"', text)
    write_files(folder, {"main.tf": SOURCE.sub(lambda match: f"../../{match[1] or ''}", text)})
    for call in blocks(parse(text), "module").values():
        module = call.get("handler", "app.handler").rpartition(".")[0].replace(".", "/")
        write_files(folder, {f"source_dir/{module}.py": HANDLER})
    write_zip(folder / "package")


@pytest.fixture(scope="module")
def plan(endpoint, tmp_path_factory):
    folder = checkout(tmp_path_factory.mktemp("docs")) / "root"
    modules = {name: {"source": f"./{name}"} for name in WHOLE}
    for name in WHOLE:
        write_snippet(folder / name, SNIPPETS[name])
    rows = {
        row: {} if given == "defaults" else parse(given.replace(", ", "\n") + "\n")
        for row, (given, *_) in enumerate(TIMINGS)
    }
    modules["row"] = call_for_each(rows, name="row", package="code.zip")
    write_files(folder, {"main.tf.json": json.dumps({"module": modules})})
    write_zip(folder / "code.zip")
    return Workspace(folder, endpoint).init().plan()


@pytest.mark.terraform_cli
@pytest.mark.parametrize("name", WHOLE)
def test_whole_snippet_plans_with_no_warning(plan, name):
    assert plan.module(name).changes()
    assert plan.module(name).warnings == []


@pytest.mark.terraform_cli
@pytest.mark.parametrize("row", range(len(TIMINGS)))
def test_documented_timings_are_those_of_the_module_and_of_the_package(plan, row):
    stack = plan.module(f'row["{row}"]')
    visibility, receives = (int(cell) for cell in TIMINGS[row][1:3])
    assert stack.queue["visibility_timeout_seconds"] == visibility
    assert stack.max_receive_count == receives
    if stack.all("aws_dynamodb_table"):
        assert backstop_receives(stack.queue["message_retention_seconds"], visibility) == receives
