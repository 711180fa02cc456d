"""Runs the Python in the docs. The blocks of a page share their names, as a reader assumes.

A block that follows `<!-- send: BODY -->` must define a `handler` with which BODY succeeds. A block
that `<!-- output -->` follows must print that text, besides snowfence's own lines of JSON.
"""

import re
import subprocess
import sys
import types
from pathlib import Path

import pytest

from snowfence.testing import Queue

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    *ROOT.glob("docs/**/*.md"),
    *ROOT.glob("examples/*/README.md"),
    *ROOT.glob("modules/*/README.md"),
]
BLOCK = re.compile(
    r"(?:<!-- send: ([^\n]*) -->\n)?```python\n(.*?)```"
    r"(?:\n\n<!-- output -->\n```text\n(.*?)```)?",
    re.DOTALL,
)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", sorted(page for page in PAGES if "```python" in page.read_text()), ids=name
)
def test_the_python_of_a_page_runs(page, monkeypatch, capsys):
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    names = vars(module)
    for body, code, output in BLOCK.findall(page.read_text()):
        exec(compile(code, name(page), "exec"), names)
        printed = capsys.readouterr().out.splitlines(keepends=True)
        assert not output or "".join(each for each in printed if each[0] != "{") == output
        for test in re.findall(r"^def (test_\w+)", code, re.MULTILINE):
            names[test]()
        if body:
            queue = Queue(names["handler"])
            sent = queue.send(body)
            queue.drain()
            assert (sent.fate, sent.errors) == ("succeeded", []), code
        capsys.readouterr()


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        links = re.findall(r"\]\((?!https:)([^)#]*\.md)", page.read_text())
        reached += {(page.parent / each).resolve() for each in links} - set(reached)
    assert set(ROOT.glob("docs/**/*.md")) - set(reached) == set()


@pytest.mark.parametrize("page", sorted([*PAGES, ROOT / "CHANGELOG.md"]), ids=name)
def test_the_links_of_a_page_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_main_path_has_one_word_for_a_message_that_is_held():
    """Other words stay in code spans, as the names of log lines, metrics and alarms."""
    others = r"deferred|retired|stalled|(?:waiting|paused) (?:message|group|job|tenant)s?"
    pages = [ROOT / "README.md", ROOT / "docs/tutorial.md", *ROOT.glob("docs/guides/*.md")]
    prose = {name(page): re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text()) for page in pages}
    assert [page for page, text in prose.items() if re.search(rf"(?i)\b({others})\b", text)] == []


@pytest.mark.slow
def test_the_tests_of_the_orders_example_pass(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "src")
    command = [sys.executable, "-m", "pytest", "-q", "tests"]
    result = subprocess.run(command, cwd=ROOT / "examples/orders", capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
