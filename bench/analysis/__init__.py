"""Results in; summaries, diagnoses, tables, figures and the page out. Nothing here imports torch."""

from bench.analysis.output import draw_accuracy, plot, publish
from bench.analysis.study import narrow
from bench.analysis.summary import summarise
from bench.analysis.terminal import terminal_report

__all__ = ["draw_accuracy", "narrow", "plot", "publish", "summarise", "terminal_report"]
