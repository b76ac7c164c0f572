"""Every setting of a run: its default, the values it takes and what it does."""

import json
import math
from dataclasses import dataclass
from typing import Any

from bench.errors import InputError, unknown

Settings = dict[str, Any]


@dataclass(frozen=True)
class Setting:
    """`default` is also the neutral value that keys leave out, so it must never change."""

    default: Any
    help: str
    kind: Any = float
    choices: tuple[str, ...] = ()
    low: float = 0
    high: float = math.inf
    exclusive: bool = False  # of both bounds

    def admits(self, value: Any) -> bool:
        if isinstance(value, bool) or not isinstance(value, int | self.kind) or not math.isfinite(value):
            return False
        return self.low < value < self.high if self.exclusive else self.low <= value <= self.high

    @property
    def rule(self) -> str:
        noun = "a whole number" if self.kind is int else "a number"
        if self.high == math.inf:
            return f"{noun} {'above' if self.exclusive else 'of at least'} {self.low}"
        return f"{noun} {'strictly between' if self.exclusive else 'between'} {self.low} and {self.high}"


def _choice(help: str, *choices: str) -> Setting:
    return Setting(choices[0], help, str, choices)


def _rate(default: float, help: str) -> Setting:
    return Setting(default, help, high=0.99)


SETTINGS = {
    "epochs": Setting(200, "most epochs to train", int, low=1),
    "patience": Setting(0, "stop after this many epochs without a better one; 0 never stops", int),
    "select": _choice("which epoch is reported", "val_acc", "val_acc_latest", "val_loss", "last"),
    "lr": Setting(0.01, "Adam's learning rate", exclusive=True),
    "weight_decay": Setting(5e-4, "L2 term on every parameter"),
    "first_weight_decay": Setting(None, "replaces weight_decay in the first weight layer"),
    "conv_weight_decay": Setting(None, "replaces weight_decay in the convolutions"),
    "features": _choice("how features are scaled", "auto", "row", "raw", "standard"),
    "hidden": Setting(64, "width of the hidden layers", int, low=1, high=65536),
    "dropout": _rate(0.5, "dropout on the input of weight layers"),
    "dropout_layers": _choice("which weight layers get dropout", "all", "hidden", "ends", "last"),
    "init": _choice("initial weights", "glorot", "he", "torch"),
    "heads": Setting(8, "attention heads, which share the hidden width", int, low=1),
    "attention_dropout": _rate(0.0, "dropout on attention weights"),
    "jk": _choice("how jumping knowledge joins the layers", "max", "cat"),
    "teleport": Setting(0.1, "share α of the first hidden state mixed into each step", high=1),
    "identity": Setting(0.5, "GCNII's λ: layer l mixes in its weights by ln(1 + λ/l)"),
    "score_dropout": _rate(0.0, "dropout on the class scores before GPRGNN propagates them"),
    "epsilon": Setting(0.0, "GIN's ε, or its first value when learned", low=-1),
    "epsilon_mode": _choice("whether GIN learns ε", "fixed", "learned"),
    "clusters": Setting(
        16, "clusters after DiffPool's first pooling; the second keeps a quarter", int, low=1
    ),
    "edge_dropout": _rate(0.5, "share of edges that DropEdge removes in each step"),
    "ppr_alpha": Setting(0.05, "teleport probability of PageRank diffusion", high=1, exclusive=True),
    "heat_t": Setting(5.0, "time of heat diffusion", exclusive=True),
    "top_k": Setting(128, "senders that each node keeps after diffusion", int, low=1),
    "threshold": Setting(
        0.0, "if above 0, keep diffusion weights from this size up instead of top_k", high=1
    ),
    "batch_size": Setting(128, "graphs in a mini-batch", int, low=1),
    "readout": _choice("how nodes are pooled into a graph", "sum", "mean", "max"),
    "readout_layers": _choice("pool the last layer, or all of them concatenated", "last", "all"),
    "head": _choice("the classifier after the readout", "mlp", "linear"),
    "arguments": Setting({}, "extra keyword arguments of a user's model", dict),
}

TRAINING = ("epochs", "patience", "select", "lr", "weight_decay", "features")
READOUT = ("readout", "readout_layers", "head")
GRAPH_RECIPE: Settings = {"hidden": 32, "epochs": 100, "weight_decay": 0.0, "dropout_layers": "last"}


def defaults(task: str) -> Settings:
    neutral = {name: setting.default for name, setting in SETTINGS.items()}
    return neutral | GRAPH_RECIPE if task == "graph" else neutral


def checked(name: str, value: Any) -> Any:
    """The value in its setting's own type, so that 0 and 0.0 make the same key."""
    if name not in SETTINGS:
        raise unknown("setting", name, SETTINGS)
    setting = SETTINGS[name]
    if setting.choices:
        if value not in setting.choices:
            raise unknown(name, value, setting.choices)
        return value
    if setting.kind is dict:
        try:
            return json.loads(json.dumps({**value}))
        except TypeError:
            raise InputError(f"{name} must be a table of numbers, text and lists, not {value!r}") from None
    if not setting.admits(value):
        raise InputError(f"{name} must be {setting.rule}, not {value!r}")
    return setting.kind(value)
