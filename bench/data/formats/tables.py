"""A user's graph as two tables: one of nodes and one of edges."""

from dataclasses import dataclass
from pathlib import Path

from bench.data.cache import Arrays
from bench.data.formats import node_columns
from bench.data.formats.delimited import read_table
from bench.data.formats.edge_table import read_edges
from bench.data.formats.node_columns import Column
from bench.data.formats.node_table import read_nodes


@dataclass(frozen=True)
class Tables:
    """A node table and an edge list. Columns of the node table are given by name, or by position from 1."""

    nodes: str | Path
    edges: str | Path
    id: Column | None = None
    label: Column | None = None
    ignore: tuple[Column, ...] = ()


def read(tables: Tables) -> Arrays:
    """The keyword arguments of `from_arrays`. The graph is named after the node table."""
    nodes, edges = (read_table(Path(path).expanduser()) for path in (tables.nodes, tables.edges))
    edge_ends = edges.cells[1:, :2]  # the first row may be a header
    if node_columns.has_header(nodes, [tables.id, tables.label, *tables.ignore], edge_ends):
        nodes = nodes.with_header()
    number_of, arrays = read_nodes(nodes, node_columns.roles(nodes, tables.id, tables.label, tables.ignore))
    edge_arrays = read_edges(edges, number_of, nodes.path.name)
    name = nodes.path.name.lstrip(".").partition(".")[0]
    return arrays | edge_arrays | {"name": name, "notes": arrays["notes"] + edge_arrays["notes"]}
