import os
import subprocess
import sys

import numba
import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from bench import ops
from bench.catalogue.settings import ACTIVATIONS
from bench.errors import InputError
from bench.models.norms import BatchNorm
from bench.ops import compiling
from bench.ops.absolute import absolute_sums
from bench.ops.dynamic_attention import attend_dynamically
from bench.ops.lanes import larger, load, store
from bench.ops.lossy import Lossy
from bench.ops.processor import Processor


def randn(*shape):
    return torch.randn(shape, requires_grad=True)


def assert_same(actual, expected, inputs):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
    direction = torch.randn_like(actual)
    grads = [torch.autograd.grad(out, inputs, direction) for out in (actual, expected)]
    torch.testing.assert_close(*grads, rtol=1e-3, atol=1e-3)


def assert_by_kernel(actual, expected, inputs, fused):
    assert_same(actual, expected, inputs)
    assert (actual.grad_fn.name() in ("_FusedBackward", "_PerceptronBackward")) == fused


def with_zeros(x):
    """Dead columns that differ between blocks of rows, lone dead rows, and a dead block."""
    rows, columns = torch.arange(len(x))[:, None], torch.arange(x.shape[1])
    live = ((columns + rows // 50) % 3 > 0) & (rows % 7 > 0) & ((rows < 90) | (rows > 150))
    return x.where(live, 0)


@pytest.fixture(autouse=True)
def seeded_on_the_kernels(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(compiling, "PORTABLE", False)


@given(
    st.integers(1, 20),
    st.integers(1, 20),
    st.floats(0, 1),
    st.sampled_from([1, 7, 40, 64, 300]),
    st.booleans(),
)
def test_sparse_product_equals_the_dense_one(rows, columns, density, width, bias):
    matrix = sp.random_array((rows, columns), density=density, format="csr", dtype=np.float32, rng=0)
    x, plus = randn(columns, width), randn(width) if bias else randn(rows, width)
    expected = torch.tensor(matrix.toarray()) @ x + plus
    assert_same(ops.Sparse.from_scipy(matrix).times(x, plus), expected, [x, plus])


@pytest.mark.parametrize(
    "shape",
    [(2708, 64, 64), (1001, 128, 256), (1500, 64, 7), (700, 67, 100), (3, 4, 5), (99, 300, 64), (9, 8, 300)],
)
def test_dense_product(shape):
    inputs = randn(*shape[:2]), randn(*shape[1:]), randn(shape[2])
    assert_by_kernel(ops.linear(*inputs), inputs[0] @ inputs[1] + inputs[2], inputs, shape[2] <= 256)


# Heights around the kernels' blocks, and widths that fill no whole tiles.
SHAPES = [(1, 32, 32), (48, 32, 32), (131, 32, 32), (70, 100, 32), (70, 32, 100)]


def convolution(shape, rooted):
    """The matrix, the other inputs, and the dense formula."""
    matrix = sp.random_array((shape[0],) * 2, density=0.02 if shape[0] > 1 else 1, format="csr", rng=0)
    inputs = [randn(*shape[:2]), randn(*shape[1:]), randn(shape[2]), *[randn(*shape[1:])] * rooted]

    def formula(x, weight, bias, root=None):
        return torch.tensor(matrix.toarray()).float() @ x @ weight + bias + (x @ root if rooted else 0)

    return ops.Sparse.from_scipy(matrix), inputs, formula


@pytest.mark.parametrize("rooted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_convolution_equals_the_dense_formula(shape, rooted):
    matrix, inputs, formula = convolution(shape, rooted)
    assert_by_kernel(ops.convolve(matrix, *inputs), formula(*inputs), inputs, shape[1] <= shape[2])


@pytest.mark.parametrize("rooted", [False, True])
@pytest.mark.parametrize("shape", [(250, 32, 32), (250, 32, 100), (250, 100, 32)])
def test_skipping_zeros_changes_nothing(shape, rooted):
    matrix, (x, *weights), formula = convolution(shape, rooted)
    inputs = [with_zeros(x).detach().requires_grad_(), *weights]
    assert_same(with_zeros(ops.convolve(matrix, *inputs)), with_zeros(formula(*inputs)), inputs)


@pytest.mark.parametrize("value", [torch.nan, torch.inf, 1e-30])
def test_one_number_keeps_its_column_alive(value):
    x = torch.zeros(100, 64)
    x[99, 63] = value
    torch.testing.assert_close(
        ops.linear(x, torch.ones(64, 64))[99], x[99, 63].expand(64), equal_nan=True, rtol=0, atol=0
    )


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize(("name", "rate"), [("relu", 0.3), ("elu", 0.3), ("identity", 0.3), ("gelu", 0.3)])
@pytest.mark.parametrize(
    "primitive", ["linear", "convolve", "attend", "norm_relu_linear", "standardise", "layer_norm"]
)
def test_an_ending_equals_its_own_steps_and_draws_the_same_numbers(
    monkeypatch, portable, primitive, name, rate
):
    monkeypatch.setattr(compiling, "PORTABLE", portable)
    matrix = ops.Sparse.from_scipy(
        (sp.random_array((131, 131), density=0.05, rng=0) + sp.eye_array(131)).tocsr()
    )
    x, weight, bias, vectors = randn(131, 32), randn(32, 32), randn(32), randn(2, 4, 8)
    given = {
        "linear": (x, weight, bias),
        "convolve": (matrix, x, weight, bias, None),
        "standardise": (x, randn(32), bias, None, False),
        "layer_norm": (x, randn(32), bias),
        "attend": (matrix, x, vectors, bias, None),
        "norm_relu_linear": (x, randn(32), randn(32), torch.ones(2, 32), weight, bias),
    }[primitive]
    torch.manual_seed(1)
    expected = ops.dropout(getattr(F, name, torch.clone)(getattr(ops, primitive)(*given)), rate)
    torch.manual_seed(1)
    inputs = [part for part in given if getattr(part, "requires_grad", False)]
    assert_same(getattr(ops, primitive)(*given, name, rate), expected, inputs)


@pytest.mark.parametrize("width", [1, 7, 48, 64])
def test_layer_norm_equals_torchs(width):
    inputs = (randn(131, width) + 3).detach().requires_grad_(), randn(width), randn(width)
    assert_same(ops.layer_norm(*inputs), F.layer_norm(inputs[0], [width], *inputs[1:]), inputs)


@pytest.mark.parametrize(("channels", "learned"), [(3, False), (3, True), (20, False)])
def test_messages_equal_the_formula_on_a_list_of_edges(channels, learned):
    edges = sp.random_array((70, 70), density=0.1, format="csr", dtype=np.float32, rng=0)
    (rows, columns), values = (
        (torch.tensor(side).long() for side in edges.tocoo().coords),
        torch.tensor(edges.data),
    )
    features, own = torch.randn(edges.nnz, channels), randn() if learned else 1.3
    x, weight, bias = inputs = randn(70, 32), randn(channels, 32), randn(32)
    messages = values[:, None] * (x[columns] + features @ weight + bias).relu()
    actual = ops.sum_messages(ops.Sparse.from_scipy(edges), x, features, weight, bias, own)
    assert_same(actual, (own * x).index_add(0, rows, messages), [*inputs, *[own] * learned])


@pytest.mark.parametrize("rows", [3, 5000])
def test_a_result_starts_on_a_cache_line_and_may_be_overwritten(rows):
    x, weight = inputs = randn(rows, 64), randn(64, 64)
    out = ops.linear(x, weight)
    assert out.data_ptr() % 64 == 0
    assert_same(out.mul_(0.1), 0.1 * x @ weight, inputs)


@pytest.mark.parametrize("fixed", [(1,), (3,), (0, 2), (1, 2, 3)])
def test_what_is_held_fixed_leaves_the_other_gradients_as_they_are(fixed):
    matrix, inputs, formula = convolution((131, 32, 32), True)
    inputs = [each.detach().requires_grad_(place not in fixed) for place, each in enumerate(inputs)]
    learned = [each for each in inputs if each.requires_grad]
    assert_by_kernel(ops.convolve(matrix, *inputs), formula(*inputs), learned, True)


@pytest.mark.parametrize("shape", [(400, 64, 1433), (97, 7, 64), (160, 128, 5), (3000, 300, 700), (0, 7, 5)])
def test_absolute_sums_equal_those_of_the_whole_product(shape):
    x, weight = with_zeros(randn(*shape[:2])), randn(*shape[:0:-1]).T
    torch.testing.assert_close(absolute_sums(x, weight), (x @ weight).abs().sum(1), rtol=1e-4, atol=0)


def test_an_activation_in_place_touches_nothing_beyond_its_end():
    for count in range(1, 200):
        x = -torch.ones(300)
        ops.activate(x[:count], "elu")
        assert x.tolist() == pytest.approx([np.expm1(-1)] * count + [-1] * (300 - count))


def test_a_relu_in_place_stores_whole_registers():
    """Without AVX-512, a store by a mask is several times slower than the rest of such a loop."""

    @numba.njit
    def relu(x):
        for i in range(len(x)):
            store(x, i, larger(0, load(x, i, 64)))

    relu(x := np.float32([[-1, 2] * 32]))
    assert x.tolist() == [[0, 2] * 32] and "vmaskmov" not in relu.inspect_asm(relu.signatures[0])


def test_what_does_not_fit_is_refused():
    matrix, (x, weight, bias), _ = convolution((70, 32, 32), False)
    for unfit in (x[:, :31], weight, bias), (x, weight, bias[:31]), (x[:69], weight, bias):
        with pytest.raises(RuntimeError, match="do not fit"):
            ops.convolve(matrix, *unfit)
    for unfit in (x[:69],), (x, bias[:31]), (x, x[:1]):
        with pytest.raises(RuntimeError, match="do not fit"):
            matrix.times(*unfit)
        with pytest.raises(RuntimeError, match="do not fit"):
            Lossy(matrix, 0.5).times(*unfit)
    vectors = randn(2, 4, 8)
    for unfit in (x[:69], vectors, bias), (x[:, :31], vectors, bias), (x, vectors, bias, torch.ones(1, 4)):
        with pytest.raises(RuntimeError, match="do not fit"):
            ops.attend(matrix, *unfit)
    for unfit in (x[:69], x), (x, x[:69]), (x, x[:, :31]):
        with pytest.raises(RuntimeError, match="do not fit"):
            attend_dynamically(matrix, *unfit, vectors[0], bias)
    with pytest.raises(TypeError, match="float64"):
        ops.linear(x, weight.double())


@pytest.mark.parametrize("shape", SHAPES[1:])
def test_norm_relu_linear_equals_torchs_three_steps(shape):
    nodes, hidden, width = shape
    inputs = randn(nodes, hidden), randn(hidden), randn(hidden), randn(hidden, width), randn(width)
    x, scale, shift, weight, bias = inputs
    running = torch.rand(2, hidden)
    mean, variance = (row.clone() for row in running)
    expected = F.batch_norm(x, mean, variance, scale, shift, training=True).relu() @ weight + bias
    actual = ops.norm_relu_linear(x, scale, shift, running, weight, bias)
    torch.testing.assert_close(running, torch.stack([mean, variance]))
    assert_by_kernel(actual, expected, inputs, True)


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("use", ["times", "convolve", "features", "transposed"])
def test_learned_sparse_values_get_their_gradient_at_every_step(monkeypatch, portable, use):
    monkeypatch.setattr(compiling, "PORTABLE", portable)
    pattern = sp.random_array((32, 32), density=0.2, format="csr", rng=0)
    values, x, weight = randn(pattern.nnz), randn(32, 32), randn(32, 32)
    matrix = ops.Sparse.from_scipy(pattern).with_values(values)
    for _ in range(2):
        dense = torch.zeros(32, 32).index_put(tuple(map(torch.tensor, pattern.tocoo().coords)), values)
        actual, expected = {
            "times": (matrix.times(x) @ weight, dense @ x @ weight),
            "convolve": (ops.convolve(matrix, x, weight, None), dense @ x @ weight),
            "features": (ops.linear(matrix, weight) @ x, dense @ weight @ x),
            "transposed": (matrix.transposed().times(x) @ weight, dense.T @ x @ weight),
        }[use]
        assert_same(actual, expected, [values, x, weight])
        with torch.no_grad():
            values += 1


@pytest.mark.parametrize("portable", [False, True])
def test_batch_norm_equals_torchs_in_training_and_after(monkeypatch, portable):
    monkeypatch.setattr(compiling, "PORTABLE", portable)
    ours, theirs = BatchNorm(32, None), torch.nn.BatchNorm1d(32)
    for training in (True, True, False):
        x = (randn(150, 32) + 30).detach().requires_grad_()
        assert_same(ours.train(training)(x, None), theirs.train(training)(x), [x])


@pytest.mark.parametrize("rate", [0, 0.3])
@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation_with_dropout(monkeypatch, portable, name, rate):
    monkeypatch.setattr(compiling, "PORTABLE", portable)
    with pytest.raises(InputError, match="unknown activation 'rleu'"):
        ops.activate(torch.ones(3), "rleu", rate)
    function = getattr(F, name, torch.clone)
    x = (5 * randn(101, 37)).detach().requires_grad_()
    torch.manual_seed(1)
    mask = ops.dropout(torch.ones_like(x), rate)
    torch.manual_seed(1)
    assert_same(ops.activate(x.clone(), name, rate), function(x) * mask, [x])


def test_elu_is_exact_to_rounding_at_every_scale():
    x = -torch.logspace(-30, 30, 2000)
    torch.testing.assert_close(ops.activate(x.clone(), "elu"), x.double().expm1().float(), rtol=3e-7, atol=0)


@pytest.mark.parametrize("rate", [0, 0.5])
@pytest.mark.parametrize("name", ["relu", "elu", "identity"])
def test_a_nan_is_never_hidden(name, rate):
    assert ops.activate(torch.full((100,), torch.nan), name, rate).isnan().all()


def test_a_nan_passes_the_relu_inside_a_perceptron():
    x, vector = torch.full((9, 32), torch.nan), torch.ones(32)
    assert ops.norm_relu_linear(x, vector, vector, torch.ones(2, 32), torch.eye(32), vector).isnan().all()


def test_dropout_follows_its_hash_so_that_a_seed_keeps_its_numbers_on_every_processor():
    low, high = np.uint32(torch.randint(2**32, (2,), generator=torch.Generator().manual_seed(0)).numpy())
    h = np.arange(1001, dtype=np.uint32) + low
    for shift, key, factor in (16, 0, 0x21F0AAAD), (15, high, 0x735A2D97), (15, 0, 0x9E3779B1):
        h = (h ^ (h >> shift) ^ key) * factor
    assert ops.dropout(torch.ones(77, 13), 0.5).flatten().tolist() == (2 * (h >= 2**31)).tolist()


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.8])
def test_dropout_is_unbiased_and_independent(rate):
    first, second = (ops.dropout(torch.ones(16384, 64), rate) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert (first == 0).float().mean() == pytest.approx(rate, abs=0.002)
    shifted = [first.flatten().roll(lag) for lag in (0, 1, 2, 64, 4096, 65536)]
    correlations = torch.stack([*shifted, second.flatten()]).corrcoef() - torch.eye(7)
    assert correlations.abs().max() < 0.005


def test_maximum_gives_a_tie_to_one_layer():
    layers = [torch.randint(3, (50, 9)).float().requires_grad_() for _ in range(4)]
    assert_same(ops.maximum(layers), torch.stack(layers).max(0).values, layers)
    for place in range(4):
        spoiled = [x * torch.nan if i == place else x for i, x in enumerate(layers)]
        assert ops.maximum(spoiled).isnan().all()


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize(("scale", "learned"), [(1, False), (30, False), (1, True)])
def test_attention_with_dropped_edges_and_gates_equals_the_dense_formula(
    monkeypatch, portable, scale, learned
):
    monkeypatch.setattr(compiling, "PORTABLE", portable)
    pattern = (sp.random_array((70, 70), density=0.2, rng=0) + sp.eye_array(70)).tocsr()
    edges = ops.Sparse.from_scipy(pattern)
    edges = edges.with_values(edges.values * (edges.values > 0.3))
    z, vectors, bias = randn(70, 64), randn(2, 8, 8), randn(64)
    gate = ops.dropout(torch.ones(pattern.nnz, 8), 0.5).requires_grad_(learned)
    gates = torch.stack([edges.with_values(column).dense for column in gate.T], -1)
    sent, received = torch.einsum("nhc,shc->snh", z.view(70, 8, 8), scale * vectors)
    scores = F.leaky_relu(sent[None] + received[:, None], 0.2).where(edges.dense[..., None] > 0, -torch.inf)
    expected = torch.einsum("ijh,jhc->ihc", scores.softmax(1) * gates, z.view(70, 8, 8)).flatten(1) + bias
    assert_same(
        ops.attend(edges, z, scale * vectors, bias, gate), expected, [z, vectors, bias, *[gate] * learned]
    )


PROCESSORS = {
    "avx512": (("x86_64-linux", "znver5", "+avx,+avx2,+avx512f"), (6, 64), (8, 32)),
    "avx2": (("x86_64-linux", "znver3", "+avx,+avx2,-avx512f"), (6, 16), (6, 16)),
    "sse": (("x86_64-linux", "generic", ""), (6, 8), (6, 8)),
    "neon": (("arm64-apple-darwin", "apple-m1", ""), (6, 16), (6, 16)),
}


@pytest.mark.parametrize("name", PROCESSORS)
def test_a_tile_fits_the_registers(name):
    words, *tiles = PROCESSORS[name]
    processor = Processor.described(*words)
    assert [processor.tile(64), processor.tile(32)] == tiles
    for width in range(1, 257):
        rows, columns = processor.tile(width)
        assert (rows + 1) * -(-columns // processor.lanes) < processor.registers and columns <= width


CHOSEN = {
    "neon": "dense_product",
    "avx2": "dense_product or skipping_zeros or attention or exact_to_rounding or sparse_product",
}


@pytest.mark.parametrize("name", CHOSEN)
def test_the_kernels_work_with_other_tiles_and_registers(name):
    """Compiled for the architecture's oldest processor, so that any machine can run every tile."""
    options = ["-q", "-p", "no:cacheprovider", __file__, "-k", f"({CHOSEN[name]}) and not other_tiles"]
    script = (
        "import pytest, sys; from bench.ops import processor;"
        f"processor.TARGET = processor.Processor.described(*{PROCESSORS[name][0]});"
        f"sys.exit(pytest.main({options}))"
    )
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "ATEN_CPU_CAPABILITY": "default"}
    result = subprocess.run([sys.executable, "-c", script], env=plain, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
