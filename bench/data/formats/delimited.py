"""A delimited text file as a grid of text that remembers where each row stood."""

import csv
import gzip
import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.dtypes import StringDType

from bench.errors import InputError

SEPARATORS = "\t;,| "  # where the first row has several, the earliest here wins
CHUNK = 200_000  # cells held as Python strings at a time
TITLE_HINT = "if there is a title above the header, delete it or put '# ' before it"


@dataclass(frozen=True, eq=False)
class Delimited:
    path: Path
    cells: np.ndarray  # text [rows, columns], stripped
    lines: np.ndarray  # [rows]: each row's line in the file
    header: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return self.cells.shape[1]

    @property
    def names(self) -> list[str]:
        """The header in the spelling that we match by; blanks if there is none."""
        return [folded(name) for name in self.header] or [""] * self.width

    def with_header(self) -> "Delimited":
        """The same table, with its first row taken as the names of the columns."""
        table = replace(self, cells=self.cells[1:], lines=self.lines[1:], header=tuple(self.cells[0]))
        if not len(table.cells):
            raise self.error(0, "there are no rows under this header")
        if "" in table.header[1:]:  # the first may be blank: pandas and R leave their row names unnamed
            raise self.error(0, f"column {table.header.index('', 1) + 1} has no name; {TITLE_HINT}")
        return table

    def column_name(self, column: int) -> str:
        return repr(self.header[column]) if self.header and self.header[column] else str(column + 1)

    def column_names(self, columns: Sequence[int]) -> str:
        """For messages: all names of a few columns, the first and last of many."""
        return shortened([self.column_name(column) for column in columns])

    def error(self, row: int, cause: str, column: int | None = None) -> InputError:
        place = "" if column is None else f", column {self.column_name(column)}"
        return InputError(f"{self.path}, line {self.lines[row]}{place}: {cause}")


def folded(name: str) -> str:
    """`Node ID`, `node-id` and `nodeId` are all `node_id`."""
    return re.sub(r"(?<=[a-z])(?=I[dD]$)|[\s._:-]+", "_", name.strip()).lower()


def shortened(items: Sequence[str]) -> str:
    return ", ".join(items if len(items) <= 12 else [*items[:8], "...", items[-1]])


def read_table(path: Path) -> Delimited:
    """Read UTF-8 text, gzipped if its name says so. Blank rows, blank columns and comments are left out."""
    chunks, rows, lines = [], [], []
    for line, row in _rows(path):
        rows.append(row)
        lines.append(line)
        if len(rows) * len(row) >= CHUNK:
            chunks.append(np.array(rows, StringDType()))
            rows.clear()
    if not lines:
        raise InputError(f"{path} has no rows")
    cells = np.strings.strip(np.concatenate(chunks + ([np.array(rows, StringDType())] if rows else [])))
    # Only at the right edge, so that positions stay as the user counts them.
    width = np.flatnonzero((cells != "").any(axis=0))[-1] + 1
    return Delimited(path, cells[:, :width], np.array(lines))


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line number. All are as wide as the first."""
    lines = _text(path).split("\n")
    first = next((line for line in lines if line.strip(SEPARATORS) and line.lstrip()[:1] != "#"), "")
    separator = _separator(first)
    # A comment is blanked rather than dropped, which keeps the reader's count of lines right.
    hashed = {number: line for number, line in enumerate(lines) if line.lstrip()[:1] == "#"}
    content = ("" if number in hashed else line.strip(" ") + "\n" for number, line in enumerate(lines))
    reader = csv.reader(content, delimiter=separator, skipinitialspace=True, strict=True)
    width = first_line = line = 0
    try:
        for row in reader:
            line, start = reader.line_num, line + 1
            if not any(map(str.strip, row)):
                continue
            if not width:
                width, first_line = len(row), start
            if len(row) < width or any(row[width:]):
                raise InputError(
                    f"{path}, line {start}: {len(row)} fields, but line {first_line} has {width} "
                    f"(separated by {separator!r}); {TITLE_HINT}"
                )
            yield start, row[:width]
    except csv.Error as error:
        raise InputError(f"{path}, line {line + 1}: a quotation mark is out of place ({error})") from None
    for number, text in hashed.items():
        if re.match(r"\s*#[^\s#]", text) and text.count(separator) == width - 1:
            raise InputError(
                f"{path}, line {number + 1}: this could be a comment or a row; "
                "put a space after the # of a comment, and quotation marks around an id that starts with #"
            )


def _text(path: Path) -> str:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            text = file.read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: not UTF-8 text; save it as CSV in the UTF-8 encoding"
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if "\0" in text:
        raise InputError(f"{path} holds zero bytes, so it is not UTF-8 text; save it in the UTF-8 encoding")
    # Text that looks the same is the same: accents stored either way, and spaces that do not break.
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def _separator(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        # Without quoted text and apostrophes, which the sniffer would otherwise take its cue from.
        return sniffer.sniff(re.sub(r'"[^"]*"|\'', "x", line), SEPARATORS).delimiter
    except csv.Error:
        return ","  # a single column, which the caller refuses in its own words
