import ast
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_two_classes_share_a_name():
    files = {path.resolve() for part in ("agents", "search_spaces", "sweep") for path in (ROOT / part).rglob("*.py")}
    classes = (node for file in files for node in ast.parse(file.read_bytes()).body if isinstance(node, ast.ClassDef))
    assert [name for name, uses in Counter(node.name for node in classes).items() if uses > 1] == []
