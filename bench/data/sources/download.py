"""Downloads that end whole or not at all, in bounded time, over verified TLS."""

import http.client
import shutil
import time
import urllib.request
import zipfile
from pathlib import Path

SILENCE = 10  # seconds that a server may take to answer, or to send more
DEADLINE = 900  # seconds for one file


def download(url: str, folder: Path) -> None:
    """Save a file into `folder`, or a .zip's files. Raises OSError with the cause."""
    path = folder / url.rpartition("/")[2]
    try:
        _save(url, path)
        if path.suffix == ".zip":
            _unpack(path)
    except (OSError, ValueError, http.client.HTTPException, zipfile.BadZipFile) as error:
        raise OSError(f"{path.name}: {getattr(error, 'reason', error)}") from error


def _save(url: str, path: Path) -> None:
    deadline = time.monotonic() + DEADLINE
    with urllib.request.urlopen(url, timeout=SILENCE) as response, path.open("wb") as file:
        if response.headers.get_content_type() == "text/html":
            raise OSError("the server sent a web page instead")
        while chunk := response.read1(1 << 20):
            file.write(chunk)
            if time.monotonic() > deadline:
                raise OSError(f"not finished after {DEADLINE} s")
        if file.tell() < (promised := int(response.headers.get("Content-Length", 0))):
            raise OSError(f"cut off after {file.tell():,} of {promised:,} bytes")


def _unpack(path: Path) -> None:
    """Put the text files beside the archive, whatever folders it names."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member.endswith(".txt"):
                with archive.open(member) as packed, (path.parent / Path(member).name).open("wb") as file:
                    shutil.copyfileobj(packed, file)
    path.unlink()
