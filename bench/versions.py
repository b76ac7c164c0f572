"""The libraries whose versions are recorded with every run and every sweep."""

from functools import cache
from importlib.metadata import version

VERSION = "0.3.1"  # written here, as `make gpu` runs from a checkout that is not installed
LIBRARIES = ("torch", "torch_geometric", "numpy", "scipy", "numba")


@cache
def versions() -> dict[str, str]:
    return {"oversmoothing-bench": VERSION} | {library: version(library) for library in LIBRARIES}
