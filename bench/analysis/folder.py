"""A suite's plots folder. It holds what was drawn last, and nothing of ours from before."""

from collections.abc import Iterable
from pathlib import Path

from bench.store import writable
from bench.store.files import replacing, writing

STAMP = ".drawn"  # what the folder's files were made from, then their names; one a line
OLD_STAMP = ".published"  # format 1's, which listed only the last sweep's files


def drawn_from(fingerprint: str, folder: Path) -> list[Path] | None:
    """The folder's files, if all are there and were made from exactly this."""
    made_from, paths = _listed(folder / STAMP)
    return paths if made_from == fingerprint and all(path.exists() for path in paths) else None


def write(
    folder: Path,
    files: dict[str, bytes],
    likely_ours: Iterable[str],
    *,
    alone: bool = True,
    fingerprint: str = "",
) -> list[Path]:
    """Write these files and, if they are to stand `alone`, remove the others that we drew.

    The stamp says which those are. In a folder of format 1, `likely_ours` has to.
    """
    writable(folder)
    paths, earlier = [folder / name for name in files], _listed(folder / STAMP)[1]
    if (old := folder / OLD_STAMP).exists():
        earlier += [old, *_listed(old)[1], *(folder / name for name in likely_ours)]
    earlier = [path for path in dict.fromkeys(earlier) if path not in paths and path.is_file()]
    _stamp(folder, "", paths + earlier)  # first, so that an interruption forgets none
    for path, content in zip(paths, files.values(), strict=True):
        _write(path, content)
    if alone:
        for path in earlier:
            with writing(path):
                path.unlink(missing_ok=True)
        _stamp(folder, fingerprint, paths)
    return paths


def _listed(stamp: Path) -> tuple[str, list[Path]]:
    made_from, *names = stamp.read_text("utf-8", "replace").split("\n") if stamp.exists() else [""]
    return made_from, [stamp.with_name(name) for name in names if name and name == Path(name).name]


def _stamp(folder: Path, fingerprint: str, paths: list[Path]) -> None:
    _write(folder / STAMP, "\n".join([fingerprint, *(path.name for path in paths)]).encode())


def _write(path: Path, content: bytes) -> None:
    """In one step, so that a viewer never shows half a picture."""
    with replacing(path) as file:
        file.buffer.write(content)
