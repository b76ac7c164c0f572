"""The figures. Each is a function from studies to a matplotlib Figure, or to None with nothing to show."""

from collections.abc import Callable, Sequence
from functools import partial

from matplotlib.figure import Figure

from bench.analysis.figures import causes, embeddings, graph, headline, history, hops, measures, tuning
from bench.analysis.study import Study
from bench.catalogue.datasets import is_series
from bench.store import safe_name

HEADLINE = "accuracy"  # its file has this name whatever the metric is
OVERVIEW = "overview"
FIGURES = {
    HEADLINE: headline.headline,
    "curves": headline.one_panel_each,
    "auc": headline.auc,
    "causes": causes.lost_points,
    "hops": hops.by_hop,
    "tuning": tuning.by_trial,
    "history": history.by_epoch,
    "smoothness": measures.by_depth,
    "layers": measures.by_layer,
    "embeddings": embeddings.embeddings,
    "small-world": graph.small_world,
    "wl": graph.weisfeiler_lehman,
}
_SLOWEST = ("layers", "smoothness")  # they have the most panels


def stem(dataset: str, kind: str) -> str:
    """A figure's file name, less the suffix. A generated task's colon becomes a dash."""
    generated = is_series(f"{dataset.partition(':')[0]}:R")
    return f"{safe_name(dataset.replace(':', '-') if generated else dataset)}-{kind}"


def drawings(studies: Sequence[Study]) -> dict[str, Callable[[], Figure | None]]:
    """By the stem of its file: the function that draws each figure, if it has something to show.

    The slowest come first, so that processes which share them end together.
    """
    scored = [study for study in studies if study.points]
    overview = {OVERVIEW: partial(headline.overview, scored)} if len(scored) > 1 else {}
    kinds = [*_SLOWEST, *(kind for kind in FIGURES if kind not in _SLOWEST)]
    return overview | {
        stem(study.dataset, kind): partial(FIGURES[kind], study) for kind in kinds for study in scored
    }
