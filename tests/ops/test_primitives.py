import os
import shutil
import subprocess
import sys
from pathlib import Path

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


def randn(*shape):
    return torch.randn(shape, requires_grad=True)


def assert_same(actual, expected, inputs):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
    direction = torch.randn_like(actual)
    grads = [torch.autograd.grad(out, inputs, direction) for out in (actual, expected)]
    torch.testing.assert_close(*grads, rtol=1e-3, atol=1e-3)


def assert_by_dense_kernel(actual, expected, inputs, suits):
    """Where the shapes suit it, the kernel must have run, or the test says that it did not."""
    assert_same(actual, expected, inputs)
    if suits and torch.backends.cpu.get_cpu_capability() != "AVX512":
        pytest.skip("only the fallback was checked, as the dense kernels need AVX-512")
    fused = ("_LinearBackward", "_ConvolveBackward", "_NormReluLinearBackward")
    assert not suits or actual.grad_fn.name() in fused


@pytest.fixture(autouse=True)
def seeded_on_the_kernels(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(compiling, "PORTABLE", False)


@given(
    st.integers(1, 20), st.integers(1, 20), st.floats(0, 1), st.sampled_from([1, 7, 64, 300]), st.booleans()
)
def test_sparse_product_equals_the_dense_one(rows, columns, density, width, bias):
    matrix = sp.random_array((rows, columns), density=density, format="csr", dtype=np.float32, rng=0)
    x, plus = randn(columns, width), randn(width) if bias else randn(rows, width)
    expected = torch.tensor(matrix.toarray()) @ x + plus
    assert_same(ops.Sparse.from_scipy(matrix).times(x, plus), expected, [x, plus])


@pytest.mark.parametrize(
    "shape", [(2708, 64, 64), (1001, 128, 256), (1500, 64, 7), (700, 67, 100), (3, 4, 5)]
)
def test_dense_product(shape):
    inputs = randn(*shape[:2]), randn(*shape[1:]), randn(shape[2])
    assert_by_dense_kernel(ops.linear(*inputs), inputs[0] @ inputs[1] + inputs[2], inputs, 100 not in shape)


# Heights around the kernels' blocks. No kernel takes a width of 100.
SHAPES = [(1, 32, 32), (64, 32, 32), (131, 32, 32), (70, 128, 64), (70, 100, 32), (70, 32, 100)]


@pytest.mark.parametrize("rooted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_convolution_equals_the_dense_formula(shape, rooted):
    matrix = sp.random_array((shape[0],) * 2, density=0.05 if shape[0] > 1 else 1, format="csr", rng=0)
    inputs = [randn(*shape[:2]), randn(*shape[1:]), randn(shape[2]), *[randn(*shape[1:])] * rooted]
    x, weight, bias, *root = inputs
    expected = torch.tensor(matrix.toarray()).float() @ x @ weight + bias + (x @ root[0] if rooted else 0)
    actual = ops.convolve(ops.Sparse.from_scipy(matrix), *inputs)
    assert_by_dense_kernel(actual, expected, inputs, 100 not in shape)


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
    assert_by_dense_kernel(actual, expected, inputs, 100 not in shape)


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


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize(("scale", "learned"), [(1, False), (30, False), (1, True)])
def test_attention_with_dropped_edges_and_gates_equals_the_dense_formula(
    monkeypatch, portable, scale, learned
):
    monkeypatch.setattr(compiling, "PORTABLE", portable)
    pattern = (sp.random_array((40, 40), density=0.2, rng=0) + sp.eye_array(40)).tocsr()
    edges = ops.Sparse.from_scipy(pattern)
    edges = edges.with_values(edges.values * (edges.values > 0.3))
    z, vectors, bias = randn(40, 64), randn(2, 8, 8), randn(64)
    gate = ops.dropout(torch.ones(pattern.nnz, 8), 0.5).requires_grad_(learned)
    gates = torch.stack([edges.with_values(column).dense for column in gate.T], -1)
    sent, received = torch.einsum("nhc,shc->snh", z.view(40, 8, 8), scale * vectors)
    scores = F.leaky_relu(sent[None] + received[:, None], 0.2).where(edges.dense[..., None] > 0, -torch.inf)
    expected = torch.einsum("ijh,jhc->ihc", scores.softmax(1) * gates, z.view(40, 8, 8)).flatten(1) + bias
    assert_same(
        ops.attend(edges, z, scale * vectors, bias, gate), expected, [z, vectors, bias, *[gate] * learned]
    )


def test_the_kernels_work_without_wide_registers(tmp_path):
    """Compiled for the architecture's oldest processor, and with torch's own SIMD switched off."""
    plain = {"NUMBA_CPU_NAME": "generic", "ATEN_CPU_CAPABILITY": "default", "NUMBA_CACHE_DIR": str(tmp_path)}
    chosen = "attention or exact_to_rounding or dense_product or sparse_product"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", chosen]
    result = subprocess.run(command, env=os.environ | plain, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_a_cached_kernel_does_not_outlive_a_change_to_another_file(tmp_path):
    """As after an upgrade that touches only the code that a kernel inlines."""
    shutil.copytree(Path(ops.__file__).parents[1], tmp_path / "bench", ignore=lambda *_: ["__pycache__"])
    script = (
        "import torch; from bench.ops import Sparse; two = torch.tensor([0, 1], dtype=torch.int32);"
        "print(Sparse.groups(two, torch.tensor([6.0])).times(torch.tensor([[3.0]])).item())"
    )

    def product():
        return float(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))

    assert product() == 18
    lanes = tmp_path / "bench/ops/lanes.py"
    lanes.write_text(lanes.read_text().replace("builder.fmul(", "builder.fdiv(  "))
    assert product() == 2
