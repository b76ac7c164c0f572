"""Model and remedy names, the classes behind them, and the settings that each accepts."""

import re
from dataclasses import dataclass

from bench.catalogue.settings import READOUT, TRAINING
from bench.errors import InputError, unknown


@dataclass(frozen=True)
class Remedy:
    help: str
    settings: tuple[str, ...] = ()


REMEDIES = {
    "residual": Remedy("add each hidden layer's input to its output"),
    "initial": Remedy("mix the first hidden state into every later one", ("teleport",)),
    "jk": Remedy("classify from all hidden layers", ("jk",)),
    "pairnorm": Remedy("centre the columns and rescale the rows"),
    "batchnorm": Remedy("standardise each column"),
    "layernorm": Remedy("standardise each row"),
    "dropedge": Remedy("remove random edges in each step", ("edge_dropout",)),
    "ppr": Remedy("replace the graph by its PageRank diffusion", ("ppr_alpha", "top_k", "threshold")),
    "heat": Remedy("replace the graph by its heat diffusion", ("heat_t", "top_k", "threshold")),
}
NORMS = frozenset({"pairnorm", "batchnorm", "layernorm"})
DIFFUSIONS = frozenset({"ppr", "heat"})
EDGE_REMEDIES = DIFFUSIONS | {"dropedge"}
ALL_REMEDIES = frozenset(REMEDIES)

_NETWORK = ("hidden", "dropout", "dropout_layers", "init", "first_weight_decay")
_STACK = (*_NETWORK, "conv_weight_decay")
_GIN = (*_STACK, "epsilon", "epsilon_mode")


@dataclass(frozen=True)
class Model:
    """`target` is "module:Class" under bench.models: a convolution for the stack, or a whole network."""

    help: str
    target: str
    settings: tuple[str, ...] = _STACK
    remedies: frozenset[str] = ALL_REMEDIES
    tasks: tuple[str, ...] = ("node", "graph")
    uses_weights: bool = True
    min_depth: int = 1


def _for_nodes(help: str, target: str, settings: tuple[str, ...]) -> Model:
    return Model(help, target, settings, EDGE_REMEDIES, ("node",))


MODELS = {
    "gcn": Model("neighbours weighted by degree", "convolutions:GCN"),
    "sage": Model("mean of the neighbours, plus a root weight", "convolutions:SAGE"),
    "gat": Model(
        "neighbours weighted by attention",
        "convolutions:GAT",
        (*_STACK, "heads", "attention_dropout"),
        ALL_REMEDIES - DIFFUSIONS,
        uses_weights=False,
    ),
    "jk": Model("jumping knowledge over GCN layers: gcn+jk", "convolutions:GCN"),
    "appnp": _for_nodes("an MLP, then personalised PageRank", "decoupled:APPNP", (*_NETWORK, "teleport")),
    "mlp": Model(
        "no edges", "convolutions:Dense", _NETWORK, ALL_REMEDIES - EDGE_REMEDIES, uses_weights=False
    ),
    "mean": Model("a node and its neighbours weigh the same", "convolutions:Mean"),
    "sgc": Model(
        "propagation, then one linear map", "decoupled:SGC", ("dropout", "init"), DIFFUSIONS, ("node",)
    ),
    "gcnii": _for_nodes(
        "initial residual and identity mapping", "gcnii:GCNII", (*_STACK, "teleport", "identity")
    ),
    "dagnn": _for_nodes("an MLP, then a gated sum over steps", "decoupled:DAGNN", _NETWORK),
    "gprgnn": _for_nodes(
        "an MLP, then a learned sum over steps", "decoupled:GPRGNN", (*_NETWORK, "teleport", "score_dropout")
    ),
    "gin": Model("sum of the neighbours, then an MLP", "convolutions:GIN", _GIN),
    "gine": Model("GIN with edge features", "convolutions:GINE", _GIN, ALL_REMEDIES - DIFFUSIONS, ("graph",)),
    "diffpool": Model(
        "GraphSAGE with two learned poolings",
        "diffpool:DiffPool",
        (*_NETWORK, "clusters"),
        frozenset(),
        ("graph",),
        min_depth=3,
    ),
}
# What a user's class really takes is known only once it is imported: see bench.training.check.
_PLUGIN = Model(
    "a user's class", "", ("hidden", "dropout", "dropout_layers", "first_weight_decay", "arguments")
)


@dataclass(frozen=True)
class ModelName:
    """A parsed name. `str()` gives its one spelling, so that equal models share their keys."""

    base: str
    remedies: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.base == "gcn" and "jk" in self.remedies:
            return "+".join(["jk", *(remedy for remedy in self.remedies if remedy != "jk")])
        return "+".join([self.base, *self.remedies])

    @property
    def is_plugin(self) -> bool:
        return ":" in self.base

    @property
    def entry(self) -> Model:
        return _PLUGIN if self.is_plugin else MODELS[self.base]

    @property
    def uses_weights(self) -> bool:
        return self.entry.uses_weights

    @property
    def diffusion(self) -> str | None:
        return next(iter(DIFFUSIONS.intersection(self.remedies)), None)

    def settings(self, task: str) -> set[str]:
        """The names of the settings that apply."""
        names = {*TRAINING, *self.entry.settings}
        names.update(name for remedy in self.remedies for name in REMEDIES[remedy].settings)
        if task == "graph":
            names.update(READOUT, ["batch_size"])
            if "jk" in self.remedies or self.base == "diffpool":  # these join their layers themselves
                names.remove("readout_layers")
        return names


def parse(name: str) -> ModelName:
    """Read `base+remedy+...`, where the base is built in, `FILE.py:Name` or `module:Name`."""
    place, colon, rest = name.strip().rpartition(":")
    base, *remedies = rest.split("+")
    base = place + colon + base if colon else base.lower()
    remedies = [remedy.lower() for remedy in remedies]
    if not (base in MODELS or re.fullmatch(r".+:\w+", base)):
        raise unknown("model", base, [*MODELS, "FILE.py:Name", "module:Name"])
    if base == "jk":
        base, remedies = "gcn", ["jk", *remedies]
    _check_remedies(name, ModelName(base).entry, remedies)
    return ModelName(base, tuple(remedy for remedy in REMEDIES if remedy in remedies))


def _check_remedies(name: str, model: Model, remedies: list[str]) -> None:
    for remedy in remedies:
        if remedy not in REMEDIES:
            raise unknown("remedy", remedy, REMEDIES)
        if remedies.count(remedy) > 1:
            raise InputError(f"{name} has +{remedy} twice")
        if remedy not in model.remedies:
            why = ", which cannot use edge weights" if remedy in DIFFUSIONS and not model.uses_weights else ""
            allowed = ", ".join(f"+{other}" for other in REMEDIES if other in model.remedies) or "no remedy"
            raise InputError(f"{name}: +{remedy} makes no sense for this model{why}; it takes {allowed}")
    for rivals in (NORMS, DIFFUSIONS):
        if len(rivals.intersection(remedies)) > 1:
            raise InputError(f"{name}: choose only one of {', '.join(sorted(rivals))}")
