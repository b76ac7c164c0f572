"""What each column of a node table is for."""

import re
from dataclasses import dataclass

import numpy as np

from bench.data.formats.cells import is_number
from bench.data.formats.delimited import Delimited, folded
from bench.errors import InputError

Column = str | int  # a name, or a position from 1

ID_NAMES = ("id", "node_id", "nodeid", "node", "vertex")  # the earliest wins
LABEL_NAMES = ("label", "labels", "class", "target", "y")
MASK_NAMES = ("train_mask", "val_mask", "test_mask")
PART_OF = {
    "train": 0,
    "training": 0,
    "val": 1,
    "valid": 1,
    "validation": 1,
    "dev": 1,
    "test": 2,
    "testing": 2,
}
# Such a column would leak the answer or the split, even if another was chosen for that role.
_NEVER_A_FEATURE = re.compile(r"(.*_)?(id|label|split)|index|idx|unnamed_\d+|fold|")


@dataclass(frozen=True)
class Roles:
    """Positions from 0."""

    id: int
    label: int
    label_is_guess: bool
    split: list[int]  # one column of words, or the mask columns
    features: list[int]
    left_out: list[int]


def has_header(table: Delimited, options: list[Column | None], edge_ends: np.ndarray) -> bool:
    """Whether the first row names the columns. `options` starts with the id column's."""
    if any(option is not None and _position(table, option) is None for option in options):
        return True
    first, below = table.cells[0].tolist(), table.cells[1:100]
    if first[0 if options[0] is None else _find(table, options[0], "--id")] in edge_ends:
        return False
    if not first[0] or {folded(cell) for cell in first} & {*ID_NAMES, *LABEL_NAMES}:
        return True
    columns = [(top, is_number(top), cells) for top, cells in zip(first, below.T.tolist(), strict=True)]
    if any(top and not numeric and all(map(is_number, cells)) for top, numeric, cells in columns):
        return True
    return not any(numeric or top in cells for top, numeric, cells in columns if top)


def roles(table: Delimited, id: Column | None, label: Column | None, ignore: tuple[Column, ...]) -> Roles:
    """The user's choices, else the usual names, else the first column and the last."""
    names = table.names
    label_names = set(LABEL_NAMES) - ({"y"} if "x" in names else set())  # x and y are coordinates
    ignored = [_find(table, option, "--ignore") for option in ignore]
    id_at = None if id is None else _find(table, id, "--id")
    label_at = None if label is None else _find(table, label, "--label")
    chosen = [column for column in (id_at, label_at, *set(ignored)) if column is not None]
    if twice := [column for column in chosen if chosen.count(column) > 1]:
        raise InputError(f"{table.path}: column {table.column_name(twice[0])} is given two roles")

    free = [column for column in range(table.width) if column not in chosen]
    split = _split_columns(table, free)
    free = [column for column in free if column not in split]
    if len(free) < (id_at is None) + (label_at is None):
        raise InputError(f"{table.path} needs a column of node ids and a column of labels")
    if id_at is None:
        id_at = next((column for name in ID_NAMES for column in free if names[column] == name), free[0])
        free.remove(id_at)
    if label_at is None:
        named = [column for column in free if names[column] in label_names]
        if len(named) > 1:
            raise InputError(
                f"{table.path}: the class could be {table.column_names(named)}; say with --label"
            )
        label_at = (named or free)[-1]
        free.remove(label_at)

    reserved = {*ID_NAMES, *label_names}
    risky = [
        c for c in free if table.header and (names[c] in reserved or _NEVER_A_FEATURE.fullmatch(names[c]))
    ]
    features = [column for column in free if column not in risky]
    return Roles(id_at, label_at, label is None, split, features, sorted({*ignored, *risky}))


def _split_columns(table: Delimited, free: list[int]) -> list[int]:
    """The columns named as masks, or the one that is called split or holds train and test."""
    names, top = table.names, table.cells[0].tolist()
    masks = [column for column in free if names[column] in MASK_NAMES]
    worded = [
        column
        for column in free
        if names[column] == "split" or (not is_number(top[column]) and _holds_parts(table.cells[:, column]))
    ]
    if len(worded) + bool(masks) > 1:
        several = table.column_names(worded + masks)
        raise InputError(f"{table.path}: columns {several} give more than one split; --ignore all but one")
    return worded + masks


def _holds_parts(cells: np.ndarray) -> bool:
    return {PART_OF.get(cell.lower()) for cell in set(cells.tolist())} >= {0, 2}


def _find(table: Delimited, option: Column, flag: str) -> int:
    if (position := _position(table, option)) is not None:
        return position
    matches = [column for column, name in enumerate(table.names) if name == folded(str(option))]
    if len(matches) != 1:
        raise InputError(
            f"{flag} {option!r} names {len(matches) or 'no'} columns of {table.path}; choose from "
            f"{table.column_names(range(table.width))}, or a position from 1 to {table.width}"
        )
    return matches[0]


def _position(table: Delimited, option: Column) -> int | None:
    """From 0, if the option counts from 1 at the left or from -1 at the right."""
    if re.fullmatch(r"-?\d+", str(option).strip()) and 1 <= abs(number := int(option)) <= table.width:
        return number - 1 if number > 0 else table.width + number
    return None
