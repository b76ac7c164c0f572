"""The parts that a remedy such as `+residual` puts into a network, and the slots that they go into."""

from dataclasses import dataclass

from bench.catalogue.settings import TELEPORT, Setting, choice, rate

Look = tuple[str, str]  # a colour and a matplotlib marker

# The steps of a hidden block. A skip adds what came into the block; the convolution and the activation are
# the model's own.
USUAL_ORDER = ("dropout", "convolution", "norm", "activation", "skip")

# A model takes at most one remedy for each of these slots.
SINGLE_SLOTS = ("norm", "join", "diffusion")


@dataclass(frozen=True)
class Remedy:
    """What `+name` adds to a model. `target` is "module:name" under bench.models or bench.data.transforms."""

    help: str
    slot: str
    target: str
    settings: tuple[Setting, ...] = ()
    look: Look | None = None  # of GCN with this remedy alone


@dataclass(frozen=True)
class Part(Remedy):
    """A class for the slot "perturbation", "norm", "skip" or "join". Its module says how it is called."""

    order: tuple[str, ...] = ()  # of a block's steps, if the part needs another than the usual one
    batch_statistics: bool = False  # it rescales by statistics that only training provides
    states: float = 1.5  # what it adds to a layer's Cost.states


PARTS = {
    "residual": Part(
        "add each hidden layer's input to its output", "skip", "skips:Residual", look=("#E69F00", "s")
    ),
    "initial": Part(
        "mix the first hidden state into every later one",
        "skip",
        "skips:Initial",
        (TELEPORT,),
        ("#009E73", "^"),
    ),
    "jk": Part(
        "classify from all hidden layers",
        "join",
        "joins:JumpingKnowledge",
        (choice("jk", "how jumping knowledge joins the layers", "max", "cat"),),
        ("#CC79A7", "D"),
        states=3,
    ),
    "pairnorm": Part(
        "centre the columns and rescale the rows", "norm", "norms:PairNorm", look=("#AA4499", "d")
    ),
    "batchnorm": Part(
        "standardise each column", "norm", "norms:BatchNorm", look=("#56B4E9", "P"), batch_statistics=True
    ),
    "layernorm": Part("standardise each row", "norm", "norms:LayerNorm", look=("#44AA99", "p")),
    "dropedge": Part(
        "remove random edges in each training pass",
        "perturbation",
        "perturbations:DropEdge",
        (rate("edge_dropout", 0.5, "share of edges that DropEdge removes in each training pass"),),
        ("#555555", "X"),
        states=0,
    ),
}
