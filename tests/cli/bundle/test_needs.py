import pytest

from snowfence.cli.bundle._needs import names_pydantic_extra, snowfence_requirements, uses_pydantic


@pytest.mark.parametrize(
    ("source", "needed"),
    [
        ("from pydantic import BaseModel", True),
        ("from aws_lambda_powertools.utilities import parser", True),
        ("@snowfence.handler(body=SomeDataclass)\ndef f(m): ...", True),
        ("@renamed(body=list[int])\nasync def f(m): ...", True),
        ("h = snowfence.handler(**options)(f)", True),
        ("def syntax of the future", True),
        ("@snowfence.handler(body=dict)\ndef f(m): post(body=m.body)  # no pydantic", False),
    ],
)
def test_pydantic_is_shipped_when_the_code_needs_it(source, needed):
    assert uses_pydantic([b"", source.encode()]) is needed


def test_the_extra_may_be_asked_for_by_name():
    assert names_pydantic_extra("snowfence[cli, pydantic] @ git+https://example.com/s.git")
    assert not names_pydantic_extra("snowfence[cli]\n")


def test_the_commands_own_dependencies_are_never_shipped():
    names = [
        each.partition("<")[0].partition(">")[0] for each in snowfence_requirements(pydantic=True)
    ]
    assert names == ["aws-lambda-powertools", "pydantic"]
