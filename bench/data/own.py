"""A user's own graph, from two tables, an .npz file, a function or a PyG `Data`."""

import runpy
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.catalogue.datasets import own_file
from bench.data import node_columns
from bench.data.cache import Arrays
from bench.data.dataset import Dataset, from_arrays
from bench.data.edge_table import read_edges
from bench.data.node_columns import Column
from bench.data.node_table import read_nodes
from bench.data.npz import read_npz
from bench.data.pyg import arrays_of
from bench.data.table import read_table
from bench.errors import InputError, unknown


@dataclass(frozen=True)
class Tables:
    """A node table and an edge list. Columns of the node table are given by name, or by position from 1."""

    nodes: str | Path
    edges: str | Path
    id: Column | None = None
    label: Column | None = None
    ignore: tuple[Column, ...] = ()


def own_graph(source: Any) -> Dataset:
    """From `Tables`, `FILE.npz`, `FILE.py:function` or a `Data`. It is named after its file or function."""
    if isinstance(source, Tables):
        arrays = _from_tables(source)
        name = Path(source.nodes).name.lstrip(".").partition(".")[0]
        return _checked(f"{source.nodes} and {source.edges}", lambda: from_arrays(name, **arrays))
    if not (isinstance(source, str) and (file := own_file(source))):
        return from_arrays("graph", **arrays_of(source))
    path, function = file
    if function is None:
        return _checked(source, lambda: from_arrays(path.stem, **read_npz(path)))
    return _checked(
        source, lambda: from_arrays(f"{path.stem}-{function}", **arrays_of(_call(path, function)))
    )


def _checked(origin: str, make: Callable[[], Dataset]) -> Dataset:
    """Errors about arrays do not know the file that the arrays came from."""
    try:
        return make()
    except InputError as error:
        raise InputError(f"{origin}: {error}") from error


def _from_tables(tables: Tables) -> Arrays:
    nodes, edges = (read_table(Path(path).expanduser()) for path in (tables.nodes, tables.edges))
    edge_ends = edges.cells[1:, :2]  # the first row may be a header
    if node_columns.has_header(nodes, [tables.id, tables.label, *tables.ignore], edge_ends):
        nodes = nodes.with_header()
    number_of, arrays = read_nodes(nodes, node_columns.roles(nodes, tables.id, tables.label, tables.ignore))
    edge_arrays = read_edges(edges, number_of, nodes.path.name)
    return arrays | edge_arrays | {"notes": arrays["notes"] + edge_arrays["notes"]}


def _call(path: Path, function: str) -> Any:
    """Run the file, with the modules beside it importable as they are for a script, and call its function."""
    sys.path.insert(0, folder := str(path.resolve().parent))
    try:
        defined = runpy.run_path(str(path))
        if callable(defined.get(function)):
            return defined[function]()
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        place = f"line {lines[-1]}: " if lines else ""
        raise InputError(f"{place}{type(error).__name__}: {' '.join(str(error).split())}") from error
    finally:
        sys.path.remove(folder)
    functions = [name for name, value in defined.items() if getattr(value, "__module__", "") == "<run_path>"]
    raise unknown("function", function, functions)
