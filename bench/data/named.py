"""Public data sets: found in the data folder or downloaded into it, checked, parsed once and cached."""

import hashlib
import os
import tempfile
from pathlib import Path

import numpy as np

from bench.catalogue.datasets import Source, data_folder
from bench.data.cache import Arrays, cached
from bench.data.families import FAMILIES
from bench.errors import InputError

BUNDLED_CORA = Path(__file__).with_name("cora.npz")
PINNED_DIGESTS = Path(__file__).with_name("planetoid.sha256")


def bundled_cora() -> Arrays:
    with np.load(BUNDLED_CORA) as stored:
        return {**stored, "scaling": "row"}


def raw_folder(source: Source, data_dir: str | Path | None) -> Path:
    return data_folder(data_dir) / source.folder / "raw"


def fetch(source: Source, data_dir: str | Path | None = None) -> Arrays:
    """The keyword arguments of `from_arrays`. Downloads the raw files if any is missing."""
    raw = raw_folder(source, data_dir)
    if _missing(source, raw):
        _install(source, raw)
    try:
        return _read(source, raw) | {"scaling": FAMILIES[source.family].scaling}
    except (InputError, OSError) as error:
        raise InputError(f"{raw}: {error}; if it is a download, delete the folder to repeat it") from error


def _missing(source: Source, raw: Path) -> list[str]:
    return [file for file in FAMILIES[source.family].files(source.folder) if not _local(raw, file).is_file()]


def _local(raw: Path, file: str) -> Path:
    return raw / Path(file).name


def _install(source: Source, raw: Path) -> None:
    """Download into a draft folder, and move the files in only once they have been read."""
    from filelock import FileLock  # these two are slow to import, and most loads download nothing

    from bench.data.download import download

    family = FAMILIES[source.family]
    address = (os.environ.get("BENCH_MIRROR") or family.address).rstrip("/")
    needed = family.files(source.folder)
    wanted = [f"{source.folder}.zip"] if family.zipped else needed
    try:
        raw.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(raw.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=raw.parent) as folder:
            if not _missing(source, raw):  # another process fetched it while we waited
                return
            draft = Path(folder)
            for file in wanted:
                download(f"{address}/{file}", draft)
            if absent := _missing(source, draft):
                raise InputError(f"the archive has no {absent[0]}, which classification needs")
            _read(source, draft)
            raw.mkdir(exist_ok=True)
            # Optional files go first, so that a folder with all the needed ones is complete.
            for path in sorted(draft.iterdir(), key=lambda path: path.name in needed):
                path.replace(raw / path.name)
    except (InputError, OSError) as error:
        files = f"the files in {wanted[0]}" if family.zipped else ", ".join(wanted)
        raise InputError(
            f"could not download {source.folder} ({error}); "
            f"put {files} from {address} into {raw}, or set BENCH_MIRROR to a mirror's address"
        ) from error


def _read(source: Source, raw: Path) -> Arrays:
    digests = {path.name: _sha256(path) for path in sorted(raw.iterdir()) if path.is_file()}
    for line in PINNED_DIGESTS.read_text().splitlines():
        digest, name = line.split()
        if digests.get(name, digest) != digest:
            raise InputError(f"{name} is not the published file (its SHA-256 differs), so it was not opened")
    key = hashlib.sha256(repr(digests).encode()).hexdigest()[:16]
    arrays = cached(f"{source.folder}-{key}", lambda: _parse(source, raw))
    found = {
        "labels": (len(arrays["labels"]), source.size),
        "edges": (arrays["edges"].shape[1], source.edges),
    }
    for what, (count, expected) in found.items():
        if expected not in (None, count):
            raise InputError(f"the files hold {count:,} {what}, but {source.folder} has {expected:,}")
    return arrays


def _parse(source: Source, raw: Path) -> Arrays:
    try:
        return FAMILIES[source.family].read(raw, source.folder)
    except InputError:
        raise
    except Exception as error:  # PyG's readers meet a damaged file with errors of every kind
        raise InputError(f"the files cannot be read: {' '.join(str(error).split())[:200]}") from error


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
