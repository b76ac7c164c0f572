"""One append-only CSV file of a results folder.

A row is one line. Its last cell is the format version, so a line that a crash cut short can be told
from a whole one that a spreadsheet saved with no final newline.
"""

import csv
import io
import mmap
import os
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bench.errors import InputError
from bench.store.files import escaped, replacing, writing

FORMAT = 1

Row = Mapping[str, object]


@dataclass(frozen=True)
class Table:
    path: Path
    columns: tuple[str, ...]  # those that it always has; rows may bring more
    text: tuple[str, ...]  # those never to be read as numbers
    float_format: str = ""  # by default every digit

    def damaged(self, cause: str) -> InputError:
        return InputError(
            f"{self.path} is damaged: {cause}. It is untouched: repair it, or move it away to start afresh"
        )

    def header(self) -> list[str]:
        """The file's column names; none if there is no file yet."""
        if not self.path.exists() or not self.path.stat().st_size:
            return []
        with self.path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
            line = file.readline().rstrip("\r\n")
        if "\ufffd" in line or "\0" in line:
            raise self.damaged("it is not UTF-8 text")
        if "\r" in line:
            raise self.damaged("its lines end in CR, not LF or CRLF")
        names = next(csv.reader([line]), [])
        if len(names) < 2:
            raise self.damaged(f"its first line is not a comma-separated header: {line.strip()[:40]!r}")
        if missing := [name for name in (*self.columns, "format") if name not in names]:
            raise self.damaged(f"its header lacks {', '.join(missing)}")
        if names[0] != "key" or len(set(names)) < len(names):
            raise self.damaged("its columns must have distinct names, with key first")
        return names

    def lines(self, start: int = 0, keys: Container[str] | None = None) -> list[bytes]:
        """The header, then the whole rows from byte `start` on; with `keys`, only theirs."""
        if not self.header():
            return [_csv([[*self.columns, "format"]]).encode()]
        with self.path.open("rb") as file:  # one handle for both, in case a writer replaces the file
            header = file.readline()
            file.seek(max(start, len(header)))
            rows = list(file) if keys is None else list(_rows_of(keys, file))
        return [header, *(rows[:-1] if rows and self._torn(rows[-1]) else rows)]

    def parse(self, lines: Sequence[bytes]) -> pd.DataFrame:
        content = b"".join(lines)
        try:
            frame = pd.read_csv(
                io.BytesIO(content),
                dtype=dict.fromkeys(self.text, str),
                keep_default_na=False,  # a curve may be called NA
                na_values=[""],
                skip_blank_lines=False,
                low_memory=False,
            )
        except UnicodeDecodeError as error:
            raise self.damaged("it is not UTF-8 text") from error
        except pd.errors.ParserError as error:
            raise self.damaged(str(error).strip().rpartition("error: ")[2]) from error
        if not isinstance(frame.index, pd.RangeIndex):  # pandas makes an index of surplus cells
            raise self.damaged("its rows have more cells than its header")
        frame = frame.dropna(how="all")
        version = pd.to_numeric(frame.pop("format"), errors="coerce")
        if version.isna().any():
            raise self.damaged(f"the row of {frame['key'][version.isna()].iloc[0]!r} is incomplete")
        require_known_format(version.max(), self.path)
        return frame.replace("^'", "", regex=True) if b"'" in content else frame

    def append(self, rows: Sequence[Row]) -> None:
        """Add rows at a cost that does not depend on the file's size, unless they bring new columns."""
        if not rows:
            return
        header = self.header()
        names = dict.fromkeys([*header, *self.columns, *(name for row in rows for name in row), "format"])
        if len(names) > len(header):
            header = [*(name for name in names if name != "format"), "format"]
            self._rewrite(header)
        text = _csv(
            [FORMAT if name == "format" else self._cell(row.get(name)) for name in header] for row in rows
        )
        with writing(self.path), self.path.open("rb+") as file:
            file.seek(-1, os.SEEK_END)
            file.write((b"" if file.read(1) == b"\n" else b"\n") + text.encode())
            file.flush()
            os.fsync(file.fileno())

    def trim(self, committed: Container[str] | None = None) -> bool:
        """Cut off a torn last line and, given the `committed` keys, the rows of a last run without one."""
        if not self.header():
            return False
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            size = end = len(data)
            orphan = None
            while start := data.rfind(b"\n", 0, end - 1) + 1:
                line = data[start:end]
                if not self._torn(line):
                    orphan = orphan or _key(line)
                    if committed is None or orphan in committed or _key(line) != orphan:
                        break
                end = start
        if end < size:
            with writing(self.path):
                os.truncate(self.path, end)
        return end < size

    def _torn(self, line: bytes) -> bool:
        if line.endswith(b"\n") or b"\r" in line[:-1]:
            return False
        header, cells = self.header(), next(csv.reader([line.decode(errors="replace")]))
        return len(cells) < len(header) or not cells[header.index("format")]

    def _cell(self, value: object) -> object:
        if isinstance(value, float):
            return "" if value != value else format(value, self.float_format)
        return escaped(value)

    def _rewrite(self, header: list[str]) -> None:
        old = csv.DictReader(line.decode("utf-8-sig") for line in self.lines())
        with replacing(self.path) as file:
            writer = csv.DictWriter(file, header, lineterminator="\n")
            writer.writeheader()
            writer.writerows(old)


def require_known_format(version: float, path: Path) -> None:
    if version > FORMAT:
        raise InputError(f"{path} has format {version:g}, and this release reads up to {FORMAT}: upgrade it")


def _rows_of(keys: Container[str], lines: Iterable[bytes]) -> Iterator[bytes]:
    """A run's rows lie together, so among millions only a few need their key looked up."""
    start, wanted = b"\n", False
    for line in lines:
        if not line.startswith(start):
            start, wanted = line.partition(b",")[0] + b",", _key(line) in keys
        if wanted:
            yield line


def _key(line: bytes) -> str:
    return line[: line.find(b",")].strip(b'"').decode(errors="replace")


def _csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
