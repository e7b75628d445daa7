"""Each package imports only from the packages before it."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import sktext

LAYERS = [
    "utils", "text", "weighting", "vectors", "index", "transport", "vectorizers", "embedders",
    "neural", "rankers", "pairwise", "evaluation", "storage", "distributed", "testing",
    "langchain", "precompile", "__main__",
]  # fmt: skip
ROOT = Path(sktext.__file__).parent


def test_packages_import_only_lower_layers():
    violations, import_count = [], 0
    for path in sorted(set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}):
        parts = path.relative_to(ROOT.parent).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                module = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                layer = f"{module}.{node.names[0].name}".split(".")[1]
                import_count += 1
                if LAYERS.index(layer) > LAYERS.index(parts[1]):
                    violations.append(f"{path.relative_to(ROOT)} imports {module}")
    assert import_count > 100
    assert violations == []
