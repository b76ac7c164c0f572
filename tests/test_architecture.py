import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "bench"
COMMANDS = ["__main__", "depth", "report", "fetch", "__init__", "api"]
PARTS = ["runner", "analysis", "training", "measures", "models", "data", "ops", "suite", "store", "catalogue"]
TOP_DOWN = [*COMMANDS, *PARTS, "command", "errors"]


def parts_imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "bench" and len(name) > 1)


def test_imports_run_one_way():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        upward = set(parts_imported_by(path)) - set(TOP_DOWN[TOP_DOWN.index(part) :])
        assert not upward, f"{path} imports {upward}"


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [("bench.depth, bench.report, bench.fetch", "numpy"), ("bench.runner.console, bench.analysis", "torch")],
)
def test_heavy_libraries_stay_out(modules, heavy):
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert {heavy!r} not in sys.modules"], check=True
    )
