"""A panel of one score or of the reach: means, intervals, and the seeds where a mean would mislead."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from bench.analysis.figures.canvas import INK, WIDTH, Entry, label
from bench.analysis.figures.lines import draw_line, draw_markers, hollow_key, set_depth_axis
from bench.analysis.study import Study
from bench.analysis.styles import DepthAxis, Style
from bench.suite import Curve

BARS_UP_TO = 10  # depths; more would crowd error bars, so they get bands
SEED: dict[str, Any] = {"linestyle": "none", "marker": ".", "markersize": 4.5, "markeredgewidth": 0}
DIVERGED: dict[str, Any] = {"linestyle": "none", "marker": "x", "markersize": 4, "markeredgewidth": 0.8}
PUBLISHED: dict[str, Any] = {"linestyle": "none", "marker": "_", "markersize": 12, "markeredgewidth": 1.6}
LIMIT: dict[str, Any] = {"color": "#777777", "linestyle": (0, (6, 2)), "linewidth": 0.9, "zorder": 1}
BOUND: dict[str, Any] = LIMIT | {"linestyle": (0, (6, 2, 1, 2))}
CONSTANT: dict[str, Any] = {"color": "#777777", "linestyle": (0, (1, 2)), "linewidth": 1}


@dataclass
class ScorePanels:
    """Draws one score of a study on axes, and notes the marks used, for the legend."""

    study: Study
    looks: Mapping[str, Style]
    score: str = "test_score"
    size: float = 5.0
    keys: dict[str, Entry] = field(default_factory=dict)
    shown: list[float] = field(default_factory=list)  # the heights that the y axis must hold

    def over_depth(self, ax: Axes, curves: Sequence[Curve], axis: DepthAxis, ticks: int = 10) -> None:
        bars = len(axis.depths) <= BARS_UP_TO
        # Side by side, so that error bars do not hide each other.
        step = min(0.009, 0.3 * axis.gap / len(curves)) if bars else 0.0
        set_depth_axis(ax, axis, ticks, margin=0.03 + step * len(curves) / 2)
        self._limit(ax, axis)
        for index, curve in enumerate(curves):
            points = self.study.points[curve.name]
            shift = step * (index - (len(curves) - 1) / 2)
            x = np.array([axis.depth_at(axis.place(depth) + shift) for depth in points["depth"]])
            y = self._details(ax, curve, x, bars or len(x) == 1)
            known, hollow = np.isfinite(y), points["hollow"].to_numpy()
            draw_line(ax, axis, self.looks[curve.name], x[known], y[known], hollow[known], size=self.size)

    def by_name(self, ax: Axes, curves: Sequence[Curve]) -> None:
        """Curves of a single depth, which have no line to tell them apart, each over its name."""
        names = []
        for index, curve in enumerate(curves):
            points, x = self.study.points[curve.name], np.array([index])
            y = self._details(ax, curve, x, bars=True)
            draw_markers(ax, self.looks[curve.name], x, y, points["hollow"].to_numpy(), self.size)
            names.append((label(curve.name, 32), f"depth {points['depth'].iloc[0]}"))
        letters = int(15 * WIDTH * ax.get_position().width / len(curves))  # the room under one point
        if all(len(word) <= letters for name, depth in names for word in (*name.split(), depth)):
            ax.set_xticks(range(len(curves)), [f"{fill(name, letters)}\n{depth}" for name, depth in names])
        else:
            slanted = [", ".join(name) for name in names]
            ax.set_xticks(range(len(curves)), slanted, rotation=35, ha="right", rotation_mode="anchor")
        ax.set_xlim(-0.6, len(curves) - 0.4)

    def finish(self, axes: Sequence[Axes], constant: float | None = None) -> None:
        """Set the shared y axis, and draw the constant prediction if that does not flatten the curves."""
        low, high = np.nanmin(self.shown), np.nanmax(self.shown)
        if constant is not None:
            level = 100 * constant
            near = low - level <= max(0.75 * (high - low), 10)
            text = f"best constant prediction, {level:.1f}%" + ("" if near else " (below the axis)")
            self.keys["constant"] = Line2D([], [], **CONSTANT), text
            low, high = (min(low, level), max(high, level)) if near else (low, high)
            for ax in axes:
                ax.axhline(level, **CONSTANT)
        margin = max(0.06 * (high - low), 2 - (high - low) / 2)  # 4 points at least, or noise looks like news
        axes[0].set_ylim(low - margin, min(high + margin, 100 + 0.06 * (high - low + margin)))
        axes[0].yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=3))

    def _limit(self, ax: Axes, axis: DepthAxis) -> None:
        """On a generated task, the accuracy that a local model cannot exceed."""
        ceilings = self.study.facts.get("ceilings")
        if ceilings and self.score == "test_score" and self.study.facts["metric"] == "accuracy":
            depths = range(axis.depths[0], axis.depths[-1] + 1)
            y = [100 * ceilings[min(depth, len(ceilings) - 1)] for depth in depths]
            self.keys["ceiling"] = ax.plot(depths, y, **LIMIT)[0], "ceiling of local models"
            self.shown += y

    def _details(self, ax: Axes, curve: Curve, x: np.ndarray, bars: bool) -> np.ndarray:
        """Draw all of a curve but its means, and return those in percent."""
        points, colour = self.study.points[curve.name], self.looks[curve.name].colour
        y, ci = (100 * points[f"{self.score}_{part}"].to_numpy() for part in ("mean", "ci95"))
        low, high = np.clip(y - ci, 0, 100), np.clip(y + ci, 0, 100)
        # Two or three seeds can give an interval so wide that showing it whole would flatten all else.
        most = np.where(points["n"] > 3, 100, 8)
        self.shown += [*y, *np.maximum(low, y - most), *np.minimum(high, y + most)]
        if np.isfinite(ci).any():
            if bars:
                ax.vlines(x, low, high, color=colour, linewidth=0.8)
                handle: Line2D | Patch = Line2D([], [], color=INK, linestyle="none", marker="|", markersize=9)
            else:
                alpha = 0.16 if points["n"].median() > 3 else 0.06  # or few seeds' bands bury the lines
                ax.fill_between(x, low, high, color=colour, alpha=alpha, linewidth=0)
                handle = Patch(color=INK, alpha=alpha, linewidth=0)
            over = ", over initial weights only" * self.study.sampling.shares_one_split
            self.keys[f"interval{over}"] = handle, f"95% interval of the mean{over}"
        if points["hollow"].any():
            self.keys["hollow"] = hollow_key()
        if self.score.startswith("test"):
            self._seeds(ax, curve, pd.Series(x, index=points["depth"]))
        if self.score == "test_score" and curve.published:
            theirs = 100 * points["depth"].map(curve.published_at).astype(float)
            ax.plot(x, theirs, color=colour, **PUBLISHED)
            self.shown += list(theirs)
            self.keys["published"] = Line2D([], [], color=INK, **PUBLISHED), "published figure"
        return y

    def _seeds(self, ax: Axes, curve: Curve, x: pd.Series) -> None:
        points, runs = self.study.points[curve.name], self.study.runs
        runs = runs[runs["curve"] == curve.name]
        divided = points.loc[(points["untrained"] > 0) & (points["untrained"] < points["n"]), "depth"]
        marks = {
            "single seeds, where only some fit": (runs["depth"].isin(divided) & ~runs["diverged"], SEED),
            "diverged seed (counted)": (runs["diverged"], DIVERGED),
        }
        for text, (chosen, look) in marks.items():
            if chosen.any():
                y = 100 * runs.loc[chosen, self.score]
                ax.plot(x[runs.loc[chosen, "depth"]], y, color=self.looks[curve.name].colour, **look)
                self.shown += list(y)
                self.keys[text] = Line2D([], [], color=INK, **look), text


class ReachPanels(ScorePanels):
    """The same panels for the reach, in hops."""

    def finish(self, axes: Sequence[Axes], constant: float | None = None) -> None:
        axes[0].set_ylim(0, max(2, 1.2 * np.nanmax(self.shown)))
        axes[0].yaxis.set_major_locator(MaxNLocator(4, integer=True))

    def _limit(self, ax: Axes, axis: DepthAxis) -> None:
        depths = np.geomspace(axis.depths[0], axis.depths[-1])
        self.keys["bound"] = ax.plot(depths, depths, **BOUND)[0], "reach = depth, the bound of local models"

    def _details(self, ax: Axes, curve: Curve, x: np.ndarray, bars: bool) -> np.ndarray:
        reach = self.study.points[curve.name]["reach"].to_numpy()
        self.shown += list(reach)
        return reach
