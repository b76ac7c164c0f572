"""Writing files safely: whole or not at all, and with users' text kept as text."""

import hashlib
import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pandas as pd

from bench.errors import InputError

# A spreadsheet runs a cell that starts with one of these. The quote is here so that escaping can be undone.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "'")


def escaped(value: object) -> object:
    """A value as a CSV cell: text stays on one line, and a spreadsheet will not take it for a formula."""
    if not isinstance(value, str):
        return value
    text = " ".join(value.splitlines())
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text


def safe_name(text: str) -> str:
    """A file name for any text. One that had to change gets a hash, so that two never collide."""
    name = re.sub(r"[^\w.+-]+", "-", text).strip(".-")[:60]
    if name and name == text:
        return name
    return f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:6]}".lstrip("-")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a refused write into one clear line."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror or error}. Runs saved earlier are intact; "
            "fix this and repeat the command, or choose another --out"
        ) from error


def writable(folder: Path) -> None:
    """Create the folder, and prove that files can be made in it."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A text file that takes the place of `path` in one step, once it is complete."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    with writing(path):
        try:
            with draft.open("w", encoding="utf-8", newline="") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_text(text: str, path: Path) -> None:
    """Replace a file atomically. One that already says the same keeps its date."""
    if not path.exists() or path.read_bytes() != text.encode():
        with replacing(path) as file:
            file.write(text)


def as_csv(frame: pd.DataFrame) -> str:
    """Safe to open in a spreadsheet."""
    text = {name: frame[name].map(escaped) for name in frame.select_dtypes(exclude=["number", "bool"])}
    return frame.assign(**text).to_csv(index=False, lineterminator="\n")


def write_table(frame: pd.DataFrame, path: Path | str) -> None:
    write_text(as_csv(frame), Path(path))
