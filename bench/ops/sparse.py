"""A CSR matrix and its product with a dense one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse
import torch
import torch.nn.functional as F
from torch import Tensor

from bench.ops.compiling import Array, Kernel, empty, inlined, is_fast, kernel
from bench.ops.intrinsics import keep_rolled
from bench.ops.lanes import full, load, store

Entries = tuple[Array, Array, Array]  # starts, columns and values


@dataclass(frozen=True, eq=False)
class Pattern:
    """Where a matrix has entries: row i holds those from `starts[i]` to `starts[i + 1]`. All int32."""

    starts: Tensor
    columns: Tensor

    @cached_property
    def arrays(self) -> tuple[Array, Array]:
        """For the kernels."""
        return self.starts.numpy(), self.columns.numpy()

    @cached_property
    def rows(self) -> Tensor:
        return torch.repeat_interleave(self.starts.diff(), output_size=len(self.columns))


class _kept_while_constant(cached_property[Tensor]):
    """Values that are learned change with every step, so what follows from them is made anew each time."""

    def __get__(self, matrix: Any, owner: Any = None) -> Any:
        learned = matrix is not None and matrix.values.requires_grad
        return self.func(matrix) if learned else super().__get__(matrix, owner)


@dataclass(frozen=True, eq=False)
class Sparse:
    """Values on a pattern. Entry e of the transpose, on `mirror`, is entry `order[e]` of this."""

    pattern: Pattern
    values: Tensor
    mirror: Pattern
    order: Tensor

    @classmethod
    def from_scipy(cls, matrix: scipy.sparse.csr_array, device: torch.device | str = "cpu") -> Self:
        def pattern(of: scipy.sparse.csr_array) -> Pattern:
            return Pattern(
                *(torch.tensor(a, dtype=torch.int32, device=device) for a in (of.indptr, of.indices))
            )

        places = scipy.sparse.csr_array((np.arange(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
        flipped = places.T.tocsr()
        values = torch.tensor(matrix.data, dtype=torch.float32, device=device)
        return cls(
            pattern(matrix), values, pattern(flipped), torch.tensor(flipped.data).to(device, torch.int32)
        )

    @classmethod
    def groups(cls, starts: Tensor, values: Tensor, members: Tensor | None = None) -> Self:
        """One entry in each column: row i sums `members[starts[i]:starts[i + 1]]`, by default 0, 1, 2, ..."""
        each = torch.arange(len(values) + 1, dtype=torch.int32, device=values.device)
        pattern = Pattern(starts, each[:-1] if members is None else members)
        order = each[:-1] if members is None else _inverse(members)
        return cls(pattern, values, Pattern(each, pattern.rows.index_select(0, order)), order)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.pattern.starts.shape[0] - 1, self.mirror.starts.shape[0] - 1

    @_kept_while_constant
    def mirrored_values(self) -> Tensor:
        return self.values.index_select(0, self.order)

    @cached_property
    def is_square(self) -> bool:
        return self.shape[0] == self.shape[1]

    @cached_property
    def arrays(self) -> Entries:
        """For the kernels, if the values are not learned."""
        return *self.pattern.arrays, self.values.contiguous().numpy()

    @cached_property
    def mirrored_arrays(self) -> Entries:
        return *self.mirror.arrays, self.mirrored_values.numpy()

    @_kept_while_constant
    def dense(self) -> Tensor:
        places = (self.pattern.rows, self.pattern.columns)
        return self.values.new_zeros(self.shape).index_put_(places, self.values)

    @property
    def incidence(self) -> tuple["Sparse", "Sparse"]:
        """[entries, columns] copies each column's state to its entries; [rows, entries] sums each row's."""
        senders, receivers = self._incidence
        return senders, receivers.with_values(self.values)

    @cached_property
    def _incidence(self) -> tuple["Sparse", "Sparse"]:
        ones = torch.ones_like(self.values)
        senders = Sparse.groups(self.mirror.starts, ones, self.order).transposed()
        return senders, Sparse.groups(self.pattern.starts, ones)

    def transposed(self) -> "Sparse":
        return Sparse(self.mirror, self.mirrored_values, self.pattern, _inverse(self.order))

    def with_values(self, values: Tensor) -> "Sparse":
        return Sparse(self.pattern, values, self.mirror, self.order)

    def times(self, x: Tensor, plus: Tensor | None = None) -> Tensor:
        """`self @ x + plus`, where `plus` is a bias row or a whole matrix."""
        self.check_fit(x, plus)
        if torch.is_grad_enabled():
            return _Product.apply(self.values, x, plus, self)
        return _product(self.pattern, self.values, x, plus)

    def check_fit(self, x: Tensor, plus: Tensor | None = None) -> None:
        """A kernel would read past the end of what is too short."""
        (rows, columns), (height, width) = self.shape, x.shape
        if height != columns or not (plus is None or plus.shape in ((width,), (rows, width))):
            raise RuntimeError("the shapes of the matrix, the states and what is added do not fit")


def _inverse(permutation: Tensor) -> Tensor:
    places = torch.arange(len(permutation), dtype=permutation.dtype, device=permutation.device)
    return torch.empty_like(places).index_put_((permutation,), places)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, x: Tensor, plus: Tensor | None, matrix: Sparse) -> Tensor:
        ctx.matrix, ctx.has_bias = matrix, plus is not None and plus.ndim == 1
        if values.requires_grad:
            ctx.save_for_backward(x)
        return _product(matrix.pattern, values, x, plus)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (needs_values, needs_x, needs_plus, _), matrix = ctx.needs_input_grad, ctx.matrix
        grad_values = grad_x = grad_plus = None
        if needs_values:
            sent = ctx.saved_tensors[0].index_select(0, matrix.pattern.columns)
            grad_values = torch.linalg.vecdot(grad.index_select(0, matrix.pattern.rows), sent)
        if needs_x:
            grad_x = _product(matrix.mirror, matrix.mirrored_values, grad, None)
        if needs_plus:
            grad_plus = column_sums(grad) if ctx.has_bias else grad
        return grad_values, grad_x, grad_plus, None


def _product(pattern: Pattern, values: Tensor, x: Tensor, plus: Tensor | None) -> Tensor:
    width = x.shape[1]
    if is_fast(x, width):
        out = empty(pattern.starts.shape[0] - 1, width)
        rank = 0 if plus is None else plus.ndim
        _weighted_sums(width, rank)(*pattern.arrays, values, x, plus, out)
        return out
    weights = values.to(x.dtype)
    out = F.embedding_bag(
        pattern.columns,
        x.detach(),
        pattern.starts,
        mode="sum",
        per_sample_weights=weights,
        include_last_offset=True,
    )
    return out if plus is None else out.add_(plus)


@kernel
def _weighted_sums(width: int, _plus_rank: int) -> Kernel:
    def run(starts: Array, columns: Array, values: Array, x: Array, plus: Array, out: Array) -> None:
        sum_rows((starts, columns, values), 0, x, plus, out, width)

    return run


def column_sums(x: Tensor) -> Tensor:
    if not is_fast(x, x.shape[1]):
        return x.sum(0)
    _column_sums(x.shape[1])(x, out := x.new_empty(x.shape[1]))
    return out


@kernel
def _column_sums(width: int) -> Kernel:
    def run(x: Array, out: Array) -> None:
        store(out, 0, full(0, width))
        for first in range(0, len(x), 64):  # summing by blocks keeps the rounding small
            add_rows(x[first : first + 64], out, width)

    return run


@inlined
def entries(starts: Array, row: int) -> range:
    """Unsigned, which spares every use as an index its test for negatives."""
    return range(np.uint64(starts[np.uint64(row)]), np.uint64(starts[np.uint64(row + 1)]))


@inlined
def add_rows(x: Array, out: Array, width: int) -> None:
    total = full(0, width)
    for i in range(len(x)):
        total += load(x, i, width)
    store(out, 0, load(out, 0, width) + total)


@inlined
def sum_rows(matrix: Entries, first: int, x: Array, plus: Any, out: Array, width: int) -> None:
    """Fill `out` with `matrix[first:] @ x + plus`, as far as it has rows."""
    starts, columns, values = matrix
    for i in range(len(out)):
        total = full(0, width) if plus is None else load(plus, i if plus.ndim == 2 else 0, width)
        for e in entries(starts, first + i):
            keep_rolled()
            total += values[e] * load(x, columns[e], width)
        store(out, i, total)
