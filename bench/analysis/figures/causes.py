"""What each model loses with depth, beside what its weight layers and its propagation lose alone."""

from itertools import groupby

import numpy as np
from matplotlib.figure import Figure

from bench.analysis.causes import causes
from bench.analysis.figures.canvas import FAINT, INK, label, legend, panels, themed
from bench.analysis.figures.lines import curve_entries, draw_line, set_depth_axis
from bench.analysis.study import Study
from bench.analysis.styles import DepthAxis, Style
from bench.catalogue.parts import SHALLOW

MARGIN = 8  # points around the means; a wider interval runs off the axis
LINES = {
    "lost": ("the whole model", Style(INK, "o", ())),
    "weights": ("weight layers alone", Style("#D55E00", "s", (4, 2))),
    "propagation": ("propagation alone", Style("#0072B2", "^", (1, 1.5))),
    "trainable": ("trainable recipe", Style("#009E73", "D", (5, 1.5, 1, 1.5))),
}


@themed()
def lost_points(study: Study) -> Figure | None:
    by_curve = {curve: list(found) for curve, found in groupby(causes(study), lambda cause: cause.curve)}
    if not by_curve:
        return None
    title = f"Test {study.metric.label} lost against depth {SHALLOW}: {study.caption}"
    figure, axes = panels(title, len(by_curve), 3, 2.4, "Depth", "Points lost", sharey=True)
    drawn, means = {}, [0.0]
    for ax, (curve, found) in zip(axes, by_curve.items(), strict=True):
        depths = [cause.depth for cause in found]
        set_depth_axis(ax, axis := DepthAxis.of([SHALLOW, *depths]), ticks=6, margin=0.08)
        ax.axhline(0, color=FAINT, linewidth=0.8)
        for place, (name, (text, style)) in enumerate(LINES.items()):
            mean, ci = 100 * np.array([(getattr(c, name).mean, getattr(c, name).ci95) for c in found]).T
            if np.isfinite(mean).any():
                x = [axis.depth_at(axis.place(depth) + 0.015 * (place - 1.5)) for depth in depths]
                ax.vlines(x, mean - ci, mean + ci, color=style.colour, linewidth=0.8)
                draw_line(ax, axis, style, x, mean, size=4.0)
                drawn[text], means = style, [*means, *mean]
        ax.set_title(label(curve, 30))
    axes[0].set_ylim(np.nanmin(means) - MARGIN, np.nanmax(means) + MARGIN)
    legend(figure, curve_entries(drawn, drawn))
    return figure
