"""A user's edge list: two ids a row, and perhaps a weight."""

import numpy as np

from bench.data.cache import Arrays
from bench.data.formats.cells import is_number, numbers
from bench.data.formats.delimited import TITLE_HINT, Delimited, folded

END_NAMES = {"source", "target", "src", "dst", "from", "to", "source_id", "target_id"}
WEIGHT_NAMES = {"weight", "weights", "edge_weight", "w"}
_ROW_NAMES = {"", "id", "edge_id", "index", "unnamed_0"}


def read_edges(table: Delimited, number_of: dict[str, int], nodes_file: str) -> Arrays:
    """`edges` [2, m] as node numbers, `weights` if a column is called weight, and `notes`."""
    if table.width < 2:
        raise table.error(0, "an edge needs two ids, separated by a comma, semicolon, tab or space")
    table = table.with_header() if _has_header(table, number_of) else table
    ends = _end_columns(table)
    arrays = {"edges": np.stack([_nodes(table, column, number_of, nodes_file) for column in ends])}
    note = f"edges: columns {table.column_names(ends)} of {table.path.name}"

    others = [column for column in range(table.width) if column not in ends]
    if weight := [column for column in others if table.names[column] in WEIGHT_NAMES][:1]:
        weights = numbers(table, weight, "every edge needs a weight")[:, 0]
        if (weights < 0).any():
            row = int((weights < 0).argmax())
            raise table.error(row, f"the weight {table.cells[row, weight[0]]} is negative", weight[0])
        arrays["weights"] = weights
        note += f"; weights from column {table.column_names(weight)}"
    if unused := [column for column in others if column not in weight]:
        note += f"; not used: column {table.column_names(unused)}"
        note += "" if weight else " (a column is used as weights if the header calls it weight)"
    return arrays | {"notes": [note]}


def _has_header(table: Delimited, number_of: dict[str, int]) -> bool:
    first = table.cells[0].tolist()
    if all(cell in number_of for cell in first[:2]):
        return False
    is_named = sum(folded(cell) in END_NAMES for cell in first) >= 2
    return is_named or not any(cell in number_of or is_number(cell) for cell in first[:2])


def _end_columns(table: Delimited) -> list[int]:
    """The two named as ends, else the first two that are neither weights nor row numbers."""
    for columns in (
        [column for column, name in enumerate(table.names) if name in END_NAMES],
        [column for column, name in enumerate(table.names) if name not in _ROW_NAMES | WEIGHT_NAMES],
    ):
        if len(columns) >= 2:
            return columns[:2]
    return [0, 1]


def _nodes(table: Delimited, column: int, number_of: dict[str, int], nodes_file: str) -> np.ndarray:
    ids = table.cells[:, column].tolist()
    try:
        return np.fromiter(map(number_of.__getitem__, ids), np.int64, len(ids))
    except KeyError as error:
        (id,) = error.args
        row = ids.index(id)
        cause = f"unknown id {id!r}: {nodes_file} has no such node" if id else "the id is missing"
        is_second_header = row == 0 and table.header and id and not is_number(id)
        raise table.error(row, f"{cause}; {TITLE_HINT}" if is_second_header else cause, column) from None
