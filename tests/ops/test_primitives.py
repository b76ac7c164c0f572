import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from bench import ops
from bench.models.norms import BatchNorm
from bench.ops import compiling


def randn(*shape):
    return torch.randn(shape, requires_grad=True)


def assert_same(actual, expected, inputs):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
    direction = torch.randn_like(actual)
    grads = [torch.autograd.grad(out, inputs, direction) for out in (actual, expected)]
    torch.testing.assert_close(*grads, rtol=1e-3, atol=1e-3)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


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
    assert_same(ops.linear(*inputs), inputs[0] @ inputs[1] + inputs[2], inputs)


@pytest.mark.parametrize("relu", [False, True])
def test_batch_norm_equals_torchs_in_training_and_after(relu):
    ours, theirs = (
        BatchNorm(32, relu),
        torch.nn.Sequential(torch.nn.BatchNorm1d(32), *[torch.nn.ReLU()] * relu),
    )
    for training in (True, True, False):
        x = (randn(150, 32) + 30).detach().requires_grad_()
        assert_same(ours.train(training)(x, None), theirs.train(training)(x), [x])


@pytest.mark.parametrize("rate", [0, 0.3])
@pytest.mark.parametrize(("name", "function"), [("relu", F.relu), ("elu", F.elu), ("identity", torch.clone)])
def test_activation_with_dropout(name, function, rate):
    x = (5 * randn(101, 37)).detach().requires_grad_()
    torch.manual_seed(1)
    mask = ops.dropout(torch.ones_like(x), rate)
    torch.manual_seed(1)
    assert_same(ops.activate(x, name, rate), function(x) * mask, [x])


def test_elu_is_exact_to_rounding_at_every_scale():
    x = -torch.logspace(-30, 30, 2000)
    torch.testing.assert_close(ops.activate(x, "elu"), x.double().expm1().float(), rtol=3e-7, atol=0)


@pytest.mark.parametrize("name", ["relu", "elu", "identity"])
def test_a_nan_is_never_hidden(name):
    assert ops.activate(torch.full((100,), torch.nan), name, 0.5).isnan().all()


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
@pytest.mark.parametrize("scale", [1, 30])
def test_attention_with_dropped_edges_and_gates_equals_the_dense_formula(monkeypatch, portable, scale):
    monkeypatch.setattr(compiling, "PORTABLE", portable)
    pattern = (sp.random_array((40, 40), density=0.2, rng=0) + sp.eye_array(40)).tocsr()
    edges = ops.Sparse.from_scipy(pattern)
    edges = edges.with_values(edges.values * (edges.values > 0.3))
    z, vectors, bias = randn(40, 64), randn(2, 8, 8), randn(64)
    gate = ops.dropout(torch.ones(pattern.nnz, 8), 0.5)
    gates = torch.stack([edges.with_values(column).dense for column in gate.T], -1)
    sent, received = torch.einsum("nhc,shc->snh", z.view(40, 8, 8), scale * vectors)
    scores = F.leaky_relu(sent[None] + received[:, None], 0.2).where(edges.dense[..., None] > 0, -torch.inf)
    expected = torch.einsum("ijh,jhc->ihc", scores.softmax(1) * gates, z.view(40, 8, 8)).flatten(1) + bias
    assert_same(ops.attend(edges, z, scale * vectors, bias, gate), expected, [z, vectors, bias])


def test_the_kernels_work_without_wide_registers(tmp_path):
    """Compiled for the architecture's oldest processor, and with torch's own SIMD switched off."""
    plain = {"NUMBA_CPU_NAME": "generic", "ATEN_CPU_CAPABILITY": "default", "NUMBA_CACHE_DIR": str(tmp_path)}
    chosen = "attention or elu or dense_product or sparse_product"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", chosen]
    result = subprocess.run(command, env=os.environ | plain, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
