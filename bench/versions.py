"""The libraries whose versions are recorded with every run and every sweep."""

from functools import cache
from importlib.metadata import version

LIBRARIES = ("oversmoothing-bench", "torch", "torch_geometric", "numpy", "scipy", "numba")


@cache
def versions() -> dict[str, str]:
    return {library: version(library) for library in LIBRARIES}
