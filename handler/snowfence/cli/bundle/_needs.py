"""Works out what snowfence itself needs in the zip."""

import ast
import re
from collections.abc import Iterable
from importlib.metadata import requires

_PYDANTIC_USERS = ("pydantic", "aws_lambda_powertools.utilities.parser")
_PLAIN_BODIES = ("str", "dict", "list")


def snowfence_requirements(*, pydantic: bool) -> list[str]:
    """From this installed copy's metadata."""
    lines = (each.partition(";") for each in requires("snowfence") or [])
    return [name for name, _, extra in lines if not extra or (pydantic and "pydantic" in extra)]


def names_pydantic_extra(requirements: str) -> bool:
    return re.search(r"snowfence\s*\[[^\]]*pydantic", requirements, re.IGNORECASE) is not None


def uses_pydantic(sources: Iterable[bytes]) -> bool:
    for source in sources:
        try:
            nodes = list(ast.walk(ast.parse(source)))
        except (SyntaxError, ValueError):
            # Written for a newer Python than this one. Too much in the zip does no harm.
            return True
        if any(_imports_pydantic(each) or _validates_body(each) for each in nodes):
            return True
    return False


def _imports_pydantic(node: ast.AST) -> bool:
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return False
    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
    return any((prefix + each.name).startswith(_PYDANTIC_USERS) for each in node.names)


def _validates_body(node: ast.AST) -> bool:
    """`body=Order` needs pydantic even where Order is a dataclass."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        calls = [each for each in node.decorator_list if isinstance(each, ast.Call)]
    elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("handler"):
        calls = [node]
    else:
        return False
    return any(
        keyword.arg in ("body", None) and ast.unparse(keyword.value) not in _PLAIN_BODIES
        for call in calls
        for keyword in call.keywords
    )
