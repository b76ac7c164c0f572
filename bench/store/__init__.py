"""The results folder: append-only CSV files and sweep.json. docs/sweeps.md describes the format."""

from bench.store.files import safe_name, writable, write_table
from bench.store.reader import Results, last_sweep, read, read_sweep
from bench.store.table import FORMAT
from bench.store.writer import Store

__all__ = [
    "FORMAT",
    "Results",
    "Store",
    "last_sweep",
    "read",
    "read_sweep",
    "safe_name",
    "writable",
    "write_table",
]
