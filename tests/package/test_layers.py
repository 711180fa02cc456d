import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "handler/snowfence"
LAYERS = "_errors _sqs_limits _settings _read _decide _edge _run _handler __init__ testing cli"
RANK = {name: rank for rank, name in enumerate(LAYERS.split())}


@pytest.mark.parametrize(
    "layer", sorted({path.stem for path in PACKAGE.glob("[!p]*")} - {"__pycache__"})
)
def test_a_layer_imports_only_those_before_it(layer):
    paths = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text())):
            names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            for name in [node.module] if isinstance(node, ast.ImportFrom) else names:
                package, imported, *_ = [*name.split("."), "__init__"]
                assert package != "snowfence" or RANK[imported] <= RANK[layer], (path, name)
