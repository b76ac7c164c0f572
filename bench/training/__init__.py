"""One run in, rows out. Writes no file.

The names that need torch are loaded on first use, so that planning a sweep stays quick.
"""

import pkgutil
from typing import TYPE_CHECKING, Any

from bench.training.inputs import Inputs, Outcome

if TYPE_CHECKING:
    from bench.training.execution import Fitted, execute, fit
    from bench.training.isolation import tune_allocator
    from bench.training.plugin_check import check

__all__ = ["Fitted", "Inputs", "Outcome", "check", "execute", "fit", "tune_allocator"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    module = {"check": "plugin_check", "tune_allocator": "isolation"}.get(name, "execution")
    return pkgutil.resolve_name(f"{__name__}.{module}:{name}")
