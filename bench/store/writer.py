"""Saving runs, so that a crash at any moment or a second command loses and repeats none."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from bench.store import history, migration
from bench.store.files import writable, writing
from bench.store.layout import embeddings_log, hops_log, layers_log, parse_runs, runs_log
from bench.store.log import FORMAT, Row

BOOKMARK_BYTES = 1024


class Store:
    """A results folder. Creating one only reads; `done` holds the keys that have a result on file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.done: set[str] = set()
        self._runs = runs_log(folder)
        self._layers = layers_log(folder)
        self._embeddings = embeddings_log(folder)
        self._hops = hops_log(folder)
        self._lock = FileLock(folder / ".lock")
        self._bookmark = (0, b"")  # how far runs.csv has been read, and the bytes just before that
        self._outdated = False
        self._catch_up()

    def recover(self) -> list[Path]:
        """Make the folder ready for writing. Returns the files that ended in an unfinished save."""
        writable(self.folder)
        with self._locked():
            trimmed = self._trim()
            if self._outdated:
                self._upgrade()
            return trimmed

    def save(
        self, row: Row, layers: Sequence[Row] = (), embedding: Sequence[Row] = (), hops: Sequence[Row] = ()
    ) -> None:
        """Add one run, unless another command has. Its row of runs.csv goes last, and commits the rest."""
        key = row["key"]
        with self._locked():
            self._trim()
            if key in self.done:
                return
            self._layers.append([{"key": key, **layer} for layer in layers])
            self._embeddings.append([{"key": key, "point": i, **point} for i, point in enumerate(embedding)])
            self._hops.append([{"key": key, **hop} for hop in hops])
            self._runs.append([row])
            if row["status"] != "failed":
                self.done.add(str(key))
            size = self._runs.path.stat().st_size
            self._bookmark = (size, self._bytes_before(size, BOOKMARK_BYTES))

    def save_sweep(self, sweep: history.Record) -> None:
        with self._locked():
            history.remember(sweep, self.folder)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with writing(self.folder), self._lock:
            self._catch_up()
            yield

    def _trim(self) -> list[Path]:
        """The bookmark stands after the last whole row of runs.csv."""
        cut = [self._runs] * self._runs.cut(self._bookmark[0])
        return [
            log.path
            for log in cut
            + [log for log in (self._layers, self._embeddings, self._hops) if log.trim(self.done)]
        ]

    def _upgrade(self) -> None:
        """Readers upgrade what they read. This is so that other programs find every column filled."""
        sweeps = [sweep for sweep in [history.last_sweep(self.folder)] if sweep]
        runs = self._runs.upgrade(lambda rows: migration.upgraded_runs(rows, sweeps))
        self._layers.upgrade(lambda rows: migration.upgraded_layers(rows, runs))
        self._outdated = False

    def _catch_up(self) -> None:
        """Learn what others have added since the bookmark, or read afresh if the file was rewritten."""
        start, before = self._bookmark
        if self._bytes_before(start, len(before)) != before:
            start, before = self._bookmark = (0, b"")
            self.done.clear()
        header, *rows = records = self._runs.records(start)
        if rows:
            runs = parse_runs(self._runs, records)
            self.done.update(runs["key"][runs["status"] != "failed"].tolist())
            self._outdated |= bool((runs["format"] < FORMAT).any())
        if self._runs.header():
            self._bookmark = (
                max(start, len(header)) + sum(map(len, rows)),
                rows[-1] if rows else before or header,
            )

    def _bytes_before(self, offset: int, count: int) -> bytes:
        if not self._runs.path.exists():
            return b""
        with self._runs.path.open("rb") as file:
            return file.read(offset - file.seek(max(0, offset - count)))
