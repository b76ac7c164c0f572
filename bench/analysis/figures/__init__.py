"""The figures. Each is a function from studies to a matplotlib Figure, or to None with nothing to show."""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure

from bench.analysis.figures import accuracy, embeddings, graph, measures
from bench.analysis.study import Study
from bench.store import safe_name

FIGURES = {
    "accuracy": accuracy.accuracy,
    "curves": accuracy.one_panel_each,
    "auc": accuracy.auc,
    "smoothness": measures.by_depth,
    "layers": measures.by_layer,
    "embeddings": embeddings.embeddings,
    "small-world": graph.small_world,
    "wl": graph.weisfeiler_lehman,
}


def stem(study: Study, kind: str) -> str:
    """A figure's file name, less the suffix."""
    return f"{safe_name(study.dataset)}-{kind}"


def figures(studies: Sequence[Study]) -> Iterator[tuple[str, Figure]]:
    """Every figure that has something to show, with its file's stem."""
    scored = [study for study in studies if study.points]
    if len(scored) > 1:
        yield "overview", accuracy.overview(scored)
    for study in scored:
        for kind, draw in FIGURES.items():
            if (figure := draw(study)) is not None:
                yield stem(study, kind), figure
