"""When the CPU kernels are used, and how they are compiled and called."""

import functools
import math
import os
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from bench.ops.caching import fingerprint, keep_on_disk

Array = np.ndarray
Kernel = Callable[..., None]

# A wider row no longer fits in registers, and takes long to compile.
MAX_LANES = 256
PORTABLE = os.environ.get("BENCH_PORTABLE") == "1"

_CPU, _LARGE = torch.device("cpu"), 2**18  # numbers
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}
_BARE: dict[str, Any] = {"no_cpython_wrapper": True, "_nrt": False}  # no reference counts: quicker to compile
inlined = numba.njit(forceinline=True, **_BARE, **_OPTIONS)  # for kernels to call, never Python


def is_fast(x: Tensor, lanes: int = 1) -> bool:
    """Whether a kernel takes `x`, in rows of `lanes`. All else takes a primitive's portable torch form."""
    return x.is_cpu and x.dtype is torch.float32 and 0 < lanes <= MAX_LANES and not PORTABLE


def empty(*shape: int) -> Tensor:
    """A float32 tensor for a kernel to fill, which starts on a cache line.

    A large one comes from NumPy. torch asks glibc for aligned blocks, which needs a little more room than a
    freed block of the same size has, so the heap of a deep network fills with gaps.
    """
    if (size := math.prod(shape)) < _LARGE:
        return torch.empty(shape, dtype=torch.float32, device=_CPU)
    room = np.empty(size + 16, np.float32)
    return torch.from_numpy(np.ndarray(shape, np.float32, room, -room.ctypes.data % 64))


def kernel(factory: Callable[..., Kernel]) -> Callable[..., Kernel]:
    """Compile the function that `factory(*constants)` returns, once for each set of constants.

    The result takes tensors where the function takes contiguous arrays. It knows nothing of autograd.
    """

    @functools.cache
    def specialised(*constants: object) -> Kernel:
        function = factory(*constants)
        # One name, and so one cache file, for each variant: parallel workers would race for a shared one.
        function.__qualname__ = "_".join(map(str, (factory.__name__, *constants, fingerprint())))
        compiled = numba.njit(**_OPTIONS)(function)
        keep_on_disk(compiled)

        def call(*arguments: Any) -> None:
            compiled(*[a.contiguous().numpy() if isinstance(a, Tensor) else a for a in arguments])

        return call

    return specialised
