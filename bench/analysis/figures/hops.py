"""Each curve's deepest model, hop by hop: where its influence comes from, and how far it carries a signal."""

from matplotlib.figure import Figure

from bench.analysis.figures.canvas import legend, panels, themed
from bench.analysis.figures.lines import curve_entries, draw_line, set_depth_axis
from bench.analysis.study import Study, at_greatest_depth
from bench.analysis.styles import DepthAxis, styles

TITLES = {
    "influence": "Share of the influence (%)",
    "test_acc": "Test accuracy (%)",
    "test_far_acc": "Far colour right (%)",
    "test_own_acc": "Own colour right (%)",
}


@themed()
def by_hop(study: Study) -> Figure | None:
    rows = study.hops
    if rows.empty:
        return None
    rows = at_greatest_depth(rows)
    means = {}
    for column in rows.columns.intersection(list(TITLES)):
        by_run = rows.dropna(subset=column).pivot(index=["curve", "seed"], columns="hop", values=column)
        if by_run.shape[1] > 1:  # a run has no row beyond its last hop with any influence
            means[column] = 100 * by_run.fillna(0).groupby("curve").mean()
    if not means:
        return None
    title = f"Each curve's deepest model, hop by hop: {study.dataset}"
    figure, axes = panels(title, len(means), 2, 2.5, "Hops")
    looks = styles(study.curves)
    for ax, column in zip(axes, filter(means.__contains__, TITLES), strict=True):
        set_depth_axis(ax, axis := DepthAxis.of(means[column].columns))
        for name, y in means[column].iterrows():
            draw_line(ax, axis, looks[name], y.index, y, size=3.8)
        ax.set(title=TITLES[column], ylim=(-3, None if column == "influence" else 103))
    deepest = rows.groupby("curve")["depth"].max()
    legend(figure, curve_entries(looks, [name for name in study.points if name in deepest], deepest))
    return figure
