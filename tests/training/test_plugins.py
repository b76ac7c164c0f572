import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from bench import training
from bench.errors import InputError
from bench.plugins.checking import check
from bench.plugins.loading import snapshot

EXAMPLE = Path(__file__).parents[2] / "examples" / "my_model.py"
NET = """\
import torch
from parts.scale import SCALE

class Net(torch.nn.Module):
    def __init__(self, in_channels, hidden_channels, out_channels, num_layers):
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x, edge_index):
        return self.linear(x) * SCALE
"""


@pytest.fixture
def write(tmp_path):
    def write(text=NET, scale="SCALE = 1"):
        (tmp_path / "parts").mkdir(exist_ok=True)
        (tmp_path / "parts" / "scale.py").write_text("from .value import SCALE")
        (tmp_path / "parts" / "value.py").write_text(scale)
        (tmp_path / "random.py").write_bytes(text if isinstance(text, bytes) else text.encode())
        return f"{tmp_path}/random.py:Net"

    return write


@pytest.mark.parametrize("source", ["nodes", "graphs"])
@pytest.mark.parametrize(
    "model", [f"{EXAMPLE}:Net+dropedge", f"{EXAMPLE}:MaxConv+residual+pairnorm", "torch_geometric.nn:GIN"]
)
def test_users_models_pass_the_check_and_are_measured(job, request, model, source):
    arguments = job(model, 3, request.getfixturevalue(source), epochs=2)
    assert check(*arguments) == []
    outcome = training.execute(*arguments)
    assert [row["layer"] for row in outcome.layers] == [1, 2, 3] * 2
    assert all(row["weight_norm"] > 0 and row["grad_norm"] > 0 for row in outcome.layers)


def test_a_layer_whose_gradient_needs_its_own_output_can_be_stacked(job, write):
    layer = NET.replace("hidden_channels, ", "").replace(", num_layers", "").replace(" * SCALE", ".tanh()")
    assert training.execute(*job(write(layer), 3, dropout=0, epochs=2)).row["status"] == "ok"


def test_a_poolings_scorer_is_not_measured_as_a_layer(job, write, graphs):
    pooled = """\
import torch
from torch_geometric import nn

class Net(torch.nn.Module):
    def __init__(self, in_channels, hidden_channels, out_channels, num_layers):
        super().__init__()
        self.conv, self.pool = nn.GCNConv(in_channels, out_channels), nn.SAGPooling(out_channels)

    def forward(self, x, edge_index, batch):
        x, _, _, batch, _, _ = self.pool(self.conv(x, edge_index), edge_index, batch=batch)
        return nn.global_add_pool(x, batch)
"""
    layers = training.execute(*job(write(pooled), 1, graphs, epochs=2)).layers
    assert [(row["layer"], row["width"]) for row in layers] == [(1, 2)] * 2


def test_extra_arguments_reach_the_class(job):
    fitted = training.fit(*job(f"{EXAMPLE}:MaxConv", arguments={"root_share": 0.25}))
    assert fitted.model.blocks[0].convolution.module.root_share == 0.25


def test_a_run_uses_the_source_that_was_hashed(job, write, tmp_path):
    first, second = job(write()), job(write(scale="SCALE = 0"))
    (tmp_path / "random.py").unlink()
    assert first[1].plugin.digest != second[1].plugin.digest
    shares = [
        training.execute(*pickle.loads(pickle.dumps(j))).row["top_class_share"]
        for j in (first, second, first)
    ]
    assert shares[0] == shares[2] < shares[1] == 1
    assert "parts" not in sys.modules


def test_a_file_saved_on_windows_runs_the_same(job, write):
    rows = [
        training.execute(*job(write(text))).row
        for text in (NET, NET.replace("\n", "\r\n").encode("utf-8-sig"))
    ]
    assert rows[0]["val_loss"] == rows[1]["val_loss"]


def test_a_model_without_probe_dropout_or_depth_is_told_so(job, write):
    notes = "\n".join(check(*job(write())))
    assert "takes no `dropout`" in notes and "x = self.probe(x)" in notes
    assert "the same network at depths 1 and 2" in notes
    assert training.execute(*job(write())).layers == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("out_channels, num_layers", "out_channels, depth", r"random.py, line 5\).*num_layers.*is built as"),
        ("x, edge_index", "x", r"random.py, line 9\).*\(x, edge_index\)"),
        (
            "Linear(in_channels, out_channels)",
            "Linear(in_channels, 3)",
            r"line 9\).*\[300, 7\], not \[300, 3\]",
        ),
        ("* SCALE", "* missing", r"random.py, line 10\): NameError"),
        ("import torch", "import torch, absent", r"random.py, line 1\): ModuleNotFoundError"),
        ("def forward", "def def", r"random.py, line 9: invalid syntax"),
        ("class Net", "class Other", "unknown class 'Net'; choose from Other"),
        (
            "super().__init__()",
            "super().__init__(); self.more = [torch.nn.Linear(1, 1)]",
            "self.more would never train",
        ),
    ],
)
def test_a_mistake_is_reported_with_its_line(job, write, old, new, message):
    with pytest.raises(InputError, match=message):
        check(*job(write(NET.replace(old, new))))


@pytest.mark.parametrize(
    ("model", "message"),
    [("GraphSAGE+ppr", "ignores edge_weight"), ("GCN+residual", "give a single convolution")],
)
def test_a_remedy_that_would_do_nothing_is_refused(job, model, message):
    assert check(*job("torch_geometric.nn:GCN+ppr")) == []
    with pytest.raises(InputError, match=message):
        check(*job(f"torch_geometric.nn:{model}"))


def test_a_readout_that_would_do_nothing_is_refused(job, write, graphs):
    pooling = NET.replace("edge_index)", "edge_index, batch)").replace(
        "self.linear(x)", "self.linear(x[batch.unique()])"
    )
    assert check(*job("torch_geometric.nn:GIN", dataset=graphs, readout="max")) == []
    with pytest.raises(InputError, match="pools the nodes itself"):
        check(*job(write(pooling), dataset=graphs, readout="max"))


@pytest.mark.parametrize("model", ["nowhere.py:Net", "nowhere:Net"])
def test_a_missing_file_or_module_is_named(model):
    with pytest.raises(InputError, match="nowhere"):
        snapshot(model)


def test_a_scripts_own_layer_reaches_workers_also_after_it_was_used(tmp_path):
    script = EXAMPLE.read_text() + (
        "\nimport bench\n"
        "from bench.plugins.loading import snapshot\n"
        "before = snapshot(MaxConv).digest\n"
        "MaxConv(2, 2)\n"  # PyG now attaches generated code to the class
        "frame = bench.sweep([MaxConv], depths=1, seeds=2, epochs=1, jobs=2)\n"
        "print(frame.status.tolist(), snapshot(MaxConv).digest == before)\n"
    )
    (tmp_path / "script.py").write_text(script)
    result = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "['ok', 'ok'] True\n", result.stderr
