"""Draw what each model keeps with depth on Cora against what it gains on the tasks that need depth."""

from pathlib import Path

from bench import store
from bench.analysis.figures.canvas import FAINT, as_png, legend, panels, themed
from bench.analysis.figures.lines import curve_entries, marker_look
from bench.analysis.statistics.intervals import Estimate
from bench.analysis.study import Study, studies
from bench.analysis.styles import styles

REFERENCE, FIGURE = Path("results/reference"), Path("plots/reference/keeps-and-gains.png")


def changes(study: Study) -> dict[str, Estimate]:
    """For each curve: its test score at its greatest depth less that at its least, paired by seed."""
    return {
        name: study.sampling.difference(
            *(runs[runs["depth"] == runs["depth"].agg(end)] for end in ("max", "min"))
        )
        for name, runs in study.runs.groupby("curve")
    }


@themed()
def draw() -> None:
    cora, *tasks = (
        studies(store.read(REFERENCE / suite))[0] for suite in ("survival", "minesweeper", "relay")
    )
    kept, looks = changes(cora), styles(cora.curves)
    title = "What depth costs on Cora, and what it gains where it is needed"
    figure, axes = panels(title, len(tasks), 2, 2.9, "Change on Cora, from depth 2 to 16 (points)")
    for ax, task in zip(axes, tasks, strict=True):
        ax.axhline(0, color=FAINT, linewidth=0.8)
        ax.axvline(0, color=FAINT, linewidth=0.8)
        for name, gain in changes(task).items():
            x, y, across, up = (
                100 * each for each in (kept[name].mean, gain.mean, kept[name].ci95, gain.ci95)
            )
            ax.errorbar(
                x, y, up, across, ecolor=looks[name].colour, elinewidth=0.8, **marker_look(looks[name], 7)
            )
        ax.set(title=task.caption, ylabel=f"Change in {task.metric.label}, depth 2 to deepest (points)")
    legend(figure, curve_entries(looks, looks))
    FIGURE.write_bytes(as_png(figure))


if __name__ == "__main__":
    draw()
