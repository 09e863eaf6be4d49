import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "mwes"
LAYERS = [
    "formats", "body", "encoding", "stores", "index", "search", "find", "mining", "recognition",
    "baselines", "neural", "dispatch", "evaluation", "collection", "viewer", "cli",
]  # fmt: skip


def test_imports_run_one_way():
    backwards, checked = [], 0
    for level, layer in enumerate(LAYERS):
        for path in [*(PACKAGE / layer).rglob("*.py"), *PACKAGE.glob(f"{layer}.py")]:
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("mwes."):
                    checked += 1
                    if node.module.split(".")[1] in LAYERS[level + 1 :]:
                        backwards.append(f"{path.relative_to(PACKAGE)} imports {node.module}")
    assert checked > 100
    assert not backwards
