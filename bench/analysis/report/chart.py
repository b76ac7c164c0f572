"""The page's depth chart, in Bokeh. Hovering gives the values, and the page's boxes switch curves."""

import math
from typing import Any

from bokeh.core.types import ID
from bokeh.embed import json_item
from bokeh.models import ColumnDataSource, FixedTicker, HoverTool
from bokeh.plotting import figure

from bench.analysis.report.comparisons import score
from bench.analysis.study import Study
from bench.analysis.styles import DepthAxis, styles

MARKERS = {
    "o": ("circle", 0),
    "s": ("square", 0),
    "^": ("triangle", 0),
    "<": ("triangle", 90),
    "v": ("triangle", 180),
    ">": ("triangle", 270),
    "D": ("square", 45),
    "d": ("diamond", 0),
    "P": ("plus", 0),
    "X": ("plus", 45),
    "*": ("star", 0),
    "h": ("hex", 0),
    "p": ("square_pin", 0),
}
# Bokeh escapes the values of columns, so names reach the tooltip only through them.
TOOLTIP = [
    ("curve", "@curve"),
    ("depth", "@depth"),
    ("test", "@test"),
    ("training", "@train"),
    ("seeds", "@n"),
]


def chart(study: Study, name: str) -> dict[str, Any]:
    """The chart as JSON for `Bokeh.embed.embed_item`. All that draws curve i is named `name-i`."""
    axis, looks = DepthAxis.of(study.depths), styles(study.curves)
    plot = figure(
        name=name,
        height=420,
        sizing_mode="stretch_width",
        x_axis_type="log" if axis.log else "linear",
        x_axis_label="Depth",
        y_axis_label=f"Test {study.metric.label} (%)",
        tools="",
        toolbar_location=None,
    )
    plot.xaxis.ticker = FixedTicker(ticks=axis.ticks())
    plot.xgrid.ticker = FixedTicker(ticks=axis.ticks())
    plot.xaxis.major_label_overrides = {tick: str(tick) for tick in axis.ticks()}
    plot.axis.axis_label_text_font_style = "normal"
    plot.axis.minor_tick_line_color = None
    plot.y_range.update(only_visible=True)
    hovered: list[Any] = []
    for index, (curve, points) in enumerate(study.points.items()):
        look = looks[curve]
        mean, ci = 100 * points["test_score_mean"], 100 * points["test_score_ci95"].fillna(0)
        rows = [row for _, row in points.iterrows()]
        columns = {
            "curve": points["curve"],
            "depth": points["depth"],
            "mean": mean,
            "low": (mean - ci).clip(lower=0),
            "high": (mean + ci).clip(upper=100),
            "fill": points["hollow"].map({True: "white", False: look.colour}),
            "test": [f"{score(row).percent()}%" for row in rows],
            "train": [f"{score(row, 'train_score').percent()}%" for row in rows],
            "n": [f"{row['n']} ({row['untrained']} did not fit)" for row in rows],
        }
        source = ColumnDataSource({column: list(values) for column, values in columns.items()})
        shared: dict[str, Any] = {"source": source, "name": f"{name}-{index}", "color": look.colour}
        if len(points) > 1:
            plot.varea("depth", "low", "high", alpha=0.13, **shared)
        else:
            plot.segment("depth", "low", "depth", "high", **shared)
        plot.line("depth", "mean", line_width=2, line_dash=[int(2 * dash) for dash in look.dashes], **shared)
        marker, angle = MARKERS[look.marker]
        dots = plot.scatter("depth", "mean", 8, math.radians(angle), marker, fill_color="fill", **shared)
        hovered.append(dots)
    plot.add_tools(HoverTool(tooltips=TOOLTIP, renderers=hovered))
    if (constant := study.facts.get("constant_score")) is not None:
        plot.hspan(100 * constant, line_dash="dotted", line_color="#777777")
    return dict(json_item(plot, ID(name)))
