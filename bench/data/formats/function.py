"""A graph that a user's function returns: `FILE.py:function`."""

import sys
from pathlib import Path

from bench.catalogue.datasets import Request
from bench.data.cache import Arrays
from bench.data.formats.pyg import arrays_of
from bench.errors import InputError
from bench.plugins.loading import snapshot


def read(request: Request) -> Arrays:
    """Run the file, with the modules beside it importable as they are for a script, and call its function."""
    plugin = snapshot(request.name)
    sys.path.insert(0, folder := str(request.file.resolve().parent))
    try:
        with plugin.imported("function") as function:
            graph = function()
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        place = "".join(f"{Path(file).name}, line {line}: " for file, line in plugin.lines_in(error)[-1:])
        raise InputError(f"{place}{type(error).__name__}: {' '.join(str(error).split())}") from error
    finally:
        sys.path.remove(folder)
    return arrays_of(graph) | {"name": f"{request.file.stem}-{request.argument}"}
