"""Numbers from the cells of a table. Whatever is not plainly a number is refused, with its place."""

import math
import re

import numpy as np

from bench.data.formats.delimited import Delimited

_LARGEST = float(np.finfo(np.float32).max)
_TRUTH = {"true": "1", "false": "0"}
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def is_number(text: str) -> bool:
    return math.isfinite(_number(text.replace(",", ".")))


def numbers(table: Delimited, columns: list[int], advice: str) -> np.ndarray:
    """float32 [rows, columns]. True and false are 1 and 0. `advice` ends the message about a bad cell."""
    values = np.empty((len(table.cells), len(columns)), np.float32, order="F")
    for place, column in enumerate(columns):
        cells = table.cells[:, column]
        try:
            parsed = cells.astype(np.float64)
        except ValueError:
            parsed = _parsed_slowly(cells.tolist())
        if not (valid := np.abs(parsed) <= _LARGEST).all():
            row = int(valid.argmin())
            raise table.error(row, f"{_fault(cells[row])}; {advice}", column)
        values[:, place] = parsed
    return values


def _parsed_slowly(cells: list[str]) -> np.ndarray:
    # A comma is a decimal mark only if the column has no point, and a comma that cannot mark thousands.
    if not any("." in cell for cell in cells) and any(
        _DECIMAL_COMMA.fullmatch(cell) and not _THOUSANDS.fullmatch(cell) for cell in cells
    ):
        cells = [cell.replace(",", ".") for cell in cells]
    return np.array([_number(cell) for cell in cells])


def _number(text: str) -> float:
    try:
        return float(_TRUTH.get(text.lower(), text))
    except ValueError:
        return math.nan


def _fault(cell: str) -> str:
    if not cell:
        return "the value is missing"
    if _DECIMAL_COMMA.fullmatch(cell):
        return f"the comma in {cell!r} is ambiguous, so write a decimal point and no thousands marks"
    return f"{cell[:40]!r} is {'too large' if is_number(cell) else 'not a number'}"
