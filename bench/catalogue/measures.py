"""What is measured in every run. A new entry changes no key: its column stays empty for stored runs."""

from dataclasses import dataclass

WIDEST_JOIN = 4096  # columns of concatenated layers; beyond that, evenly spaced ones are measured


@dataclass(frozen=True)
class Measure:
    """`target` is a function under bench.measures, from the inputs that `reads` names to a number.

    Of a layer, for a column of layers.csv:
        x, sample   its node states; `sample` leaves rows out where both sides of the matrix are long
        graph       the data set's own graph
        batch       each node's graph in a set of graphs, else None
        examples    a row for each training and validation node or graph, and their `labels`
        probe       a linear classifier that was fitted to the training examples
        metric      the run's metric, as a function of class scores and labels
        weights     its weight matrices, or their `gradients` under the training loss
    Of the trained model, for a column of runs.csv:
        scores      the class scores of every node or graph
        influence   of the features on the scores, by hops; traced in some runs only, as it is costly
    """

    title: str
    target: str
    reads: tuple[str, ...] = ("x",)
    scale: str = "linear"  # or "log" where the values span decades, "share", or "score" as the metric is
    figures: tuple[str, ...] = ("smoothness", "layers")  # those that give it a panel


_ON_GRAPH = ("x", "graph", "batch")

MEASURES = {
    "probe_score": Measure("Probe", "separation:probe_score", ("probe", "metric"), "score"),
    "probe_acc": Measure("Probe accuracy", "separation:probe_score", ("probe",), "share", ()),
    "class_separation": Measure(
        "Class separation", "separation:class_separation", ("examples", "labels"), "log", ("smoothness",)
    ),
    "dirichlet": Measure("Dirichlet energy", "smoothness:dirichlet", _ON_GRAPH, "log", ()),
    "dirichlet_normalised": Measure(
        "Normalised Dirichlet energy", "smoothness:dirichlet_normalised", _ON_GRAPH, "log", ()
    ),
    "rayleigh": Measure("Rayleigh quotient", "smoothness:rayleigh", _ON_GRAPH),
    "mad": Measure("MAD (cosine distance)", "smoothness:mad", ("x", "batch")),
    "subspace_distance": Measure(
        "Subspace distance", "smoothness:subspace_distance", _ON_GRAPH, figures=("smoothness",)
    ),
    "effective_rank": Measure("Effective rank", "smoothness:effective_rank", ("sample",), "log"),
    "numerical_rank": Measure(
        "Numerical rank", "smoothness:numerical_rank", ("sample",), "log", ("smoothness",)
    ),
    "dead_units": Measure("Dead units", "smoothness:dead_units", scale="share"),
    "norm": Measure("Feature norm", "smoothness:norm", scale="log"),
    "weight_norm": Measure("Weight norm", "learning:joint_norm", ("weights",), "log", ("layers",)),
    "grad_norm": Measure("Gradient norm", "learning:joint_norm", ("gradients",), "log", ("layers",)),
    "top_class_share": Measure("Most predicted class", "learning:top_class_share", ("scores",), "share", ()),
    "reach": Measure("Reach (hops)", "influence:mean_hops", ("influence",), figures=()),
    "reach_outside": Measure("From other components", "influence:share_outside", ("influence",), "share", ()),
}
