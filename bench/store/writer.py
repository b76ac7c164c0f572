"""Saving runs, so that a crash at any moment or a second command loses and repeats none."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from bench.store.files import writable, write_text, writing
from bench.store.layout import embeddings_table, layers_table, parse_runs, runs_table
from bench.store.table import Row

BOOKMARK_BYTES = 1024


class Store:
    """A results folder. Creating one only reads; `done` holds the keys that have a result on file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.done: set[str] = set()
        self._runs = runs_table(folder)
        self._layers = layers_table(folder)
        self._embeddings = embeddings_table(folder)
        self._lock = FileLock(folder / ".lock")
        self._bookmark = (0, b"")  # how far runs.csv has been read, and the bytes just before that
        self._catch_up()

    def recover(self) -> list[Path]:
        """Make the folder ready for writing. Returns the files that ended in an unfinished save."""
        writable(self.folder)
        with self._locked():
            return self._trim()

    def save(self, row: Row, layers: Sequence[Row] = (), embedding: Sequence[Row] = ()) -> None:
        """Add one run, unless another command has. Its row of runs.csv goes last, and commits the rest."""
        key = row["key"]
        with self._locked():
            self._trim()
            if key in self.done:
                return
            self._layers.append([{"key": key, **layer} for layer in layers])
            self._embeddings.append([{"key": key, "point": i, **point} for i, point in enumerate(embedding)])
            self._runs.append([row])
            if row["status"] != "failed":
                self.done.add(str(key))
            size = self._runs.path.stat().st_size
            self._bookmark = (size, self._bytes_before(size, BOOKMARK_BYTES))

    def save_sweep(self, sweep: dict) -> None:
        """Write sweep.json, one line to an entry."""
        entries = (f'"{name}": {json.dumps(value, separators=(",", ":"))}' for name, value in sweep.items())
        write_text("{\n" + ",\n".join(entries) + "\n}\n", self.folder / "sweep.json")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with writing(self.folder), self._lock:
            self._catch_up()
            yield

    def _trim(self) -> list[Path]:
        tables = ((self._runs, None), (self._layers, self.done), (self._embeddings, self.done))
        return [table.path for table, committed in tables if table.trim(committed)]

    def _catch_up(self) -> None:
        """Learn what others have added since the bookmark, or read afresh if the file was rewritten."""
        start, before = self._bookmark
        if self._bytes_before(start, len(before)) != before:
            start, self._bookmark = 0, (0, b"")
            self.done.clear()
        header, *rows = lines = self._runs.lines(start)
        if rows:
            runs = parse_runs(self._runs, lines)
            self.done.update(runs["key"][runs["status"] != "failed"].tolist())
            self._bookmark = (max(start, len(header)) + sum(map(len, rows)), rows[-1])

    def _bytes_before(self, offset: int, count: int) -> bytes:
        if not self._runs.path.exists():
            return b""
        with self._runs.path.open("rb") as file:
            return file.read(offset - file.seek(max(0, offset - count)))
