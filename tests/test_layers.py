import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "shrinkage"


def layers():
    """The height of each module and folder, read from the table of the architecture page."""
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    rows = re.findall(r"^\|[^|]+\|([^|]*`[^|]*)\|", page.split("\n## ")[0], re.M)
    return {name: -i for i, row in enumerate(rows) for name in re.findall(r"`(\w+)/?`", row)}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("shrinkage."):
            yield node.module.split(".")[1]


def test_imports_point_down():
    level = layers()
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if not own.startswith("__"):
            for used in imports(path):
                assert level[used] <= level[own], f"{path} imports {used}"
