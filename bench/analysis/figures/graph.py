"""What the data set says about depth with no model trained."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from bench.analysis.figures.canvas import INK, label, sheet, themed
from bench.analysis.figures.lines import set_depth_axis
from bench.analysis.study import Study, plural
from bench.analysis.styles import DepthAxis

LINE = {"color": INK, "marker": "o", "markersize": 3.5}
LIMIT = {"color": "#777777", "linestyle": (0, (4, 2)), "linewidth": 1}


@themed()
def small_world(study: Study) -> Figure | None:
    """How soon a node reaches the whole graph, and how slowly propagation forgets the features."""
    facts = study.facts
    if not facts.get("coverage"):
        return None
    counts = [plural(facts[f"{noun}s"], noun) for noun in ("node", "edge", "component")]
    if facts.get("homophily") is not None:
        counts.append(f"homophily {facts['homophily']:.2f}")
    figure, grid = sheet(f"{label(study.dataset, 28)}: {', '.join(counts)}", 3.0, 1, 2)
    coverage, decay = grid[0]

    coverage.plot(facts["hops"], 100 * np.array(facts["coverage"]), **LINE)
    coverage.set(
        title="Coverage of the graph", xlabel="Hops k", ylabel="Nodes within k hops (%)", ylim=(-3, 103)
    )
    coverage.xaxis.set_major_locator(MaxNLocator(integer=True))

    decay.set(
        title="Smoothing by propagation alone", xlabel="Steps k", ylabel="Share of distance to the limit left"
    )
    if len(facts.get("steps") or []) < 2:
        decay.text(0.5, 0.5, "at the limit within one step", transform=decay.transAxes, ha="center")
        return figure
    steps, measured = facts["steps"][1:], facts["decay"][1:]  # step 0 is 1, and has no place on a log axis
    decay.plot(steps, measured, label="measured", **LINE)
    if facts.get("bound"):
        decay.plot(steps, facts["bound"][1:], label=f"bound λᵏ, λ = {facts['lambda2']:.5g}", **LIMIT)
    set_depth_axis(decay, DepthAxis.of(steps))
    decay.set_yscale("log")
    decay.set_ylim(10 ** np.floor(np.log10(min(measured)) - 0.3), 1.3)
    decay.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    decay.yaxis.set_minor_locator(NullLocator())
    decay.legend(loc="lower left")
    return figure


@themed()
def weisfeiler_lehman(study: Study) -> Figure | None:
    """The share of graphs that message passing of each depth could tell from all others."""
    if not study.facts.get("wl"):
        return None
    shares = 100 * np.array(study.facts["wl"])
    settled = int(shares.argmax())
    shares = shares[: max(settled + 4, 9)]
    title = f"The Weisfeiler-Lehman ceiling: {study.dataset}, {plural(study.facts['graphs'], 'graph')}"
    figure, grid = sheet(title, 3.0, 1, 1)
    ax = grid[0, 0]
    ax.axhline(shares.max(), label=f"{shares.max():.1f}% from depth {settled} on", **LIMIT)
    ax.plot(shares, **LINE)
    ax.set(
        xlabel="Depth (rounds of colour refinement)", ylabel="Graphs unlike all others (%)", ylim=(-3, 103)
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(loc="lower right")
    return figure
