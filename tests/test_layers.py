"""Imports run one way, from the command line down to geometry."""

import ast
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = [
    {"cli", "__main__"},
    {"headpose_server"},
    {"comparison"},
    {"training", "evaluation", "outputs"},
    {"pipeline", "mounting"},
    {"tracking"},
    {"estimation", "sources"},
    {"forest", "rendering", "result"},
    {"geometry"},
    {"choices", "compiling", "files"},
    {"errors", "lazy"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def part_of(module):
    first, _, rest = module.partition(".")
    return rest.partition(".")[0] if first == "headpose" else first


def test_no_module_imports_from_a_layer_above():
    paths = {path: path.relative_to(ROOT) for path in (ROOT / "headpose").rglob("*.py")}
    paths |= {path: path.relative_to(ROOT / "server") for path in (ROOT / "server").rglob("*.py")}
    del paths[ROOT / "headpose" / "__init__.py"]
    upward = [
        (str(name), node.module)
        for path, name in paths.items()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and part_of(node.module) in DEPTH
        if DEPTH[part_of(node.module)] < DEPTH[part_of(".".join(name.with_suffix("").parts))]
    ]
    assert len(paths) > 50
    assert upward == []
