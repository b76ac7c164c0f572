"""What all figures share: the theme, the sheet, the legend and the files."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from PIL import Image

from bench.analysis.report.formats import one_line
from bench.analysis.study import Study
from bench.catalogue.names import parse

WIDTH = 7.2  # inches: the text of a two-column paper
DPI = 130
INK, FAINT = "#333333", "#BBBBBB"
# The first comes with matplotlib, so a figure is the same on every machine. The others fill its gaps.
FONTS = ["DejaVu Sans"] + [
    name
    for name in (
        *("Noto Sans CJK JP", "IPAGothic", "WenQuanYi Zen Hei", "Droid Sans Fallback"),  # Linux
        *("Hiragino Sans", "Arial Unicode MS", "Yu Gothic", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
    )
    if name in fontManager.get_font_names()
]
LEGEND_SIZE = 7.92  # points
THEME = {
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], ".15"),
    **dict.fromkeys(["font.size", "axes.titlesize"], 8.64),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], LEGEND_SIZE),
    **dict.fromkeys(["axes.grid", "axes.axisbelow"], True),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right"], False),
    "lines.linewidth": 1.2,
    "lines.markersize": 4.8,
    "font.family": FONTS,
    "axes.linewidth": 0.7,
    "grid.color": "#ECECEC",
    "grid.linewidth": 0.6,
    "xtick.major.size": 3,
    "ytick.major.size": 3,
    "xtick.major.width": 0.7,
    "ytick.major.width": 0.7,
    "figure.titlesize": 10,
    "legend.frameon": False,
    "legend.handlelength": 3.2,
    "lines.solid_capstyle": "butt",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a $ in a user's name is a dollar
}

Entry = tuple[Artist, str]


class Sheet(Figure):
    """A figure that a notebook can show although pyplot does not know it."""

    def _repr_png_(self) -> bytes:
        return as_png(self)


@contextmanager
def themed() -> Iterator[None]:
    """Our look in place of the caller's, which comes back afterwards. Also a decorator."""
    with matplotlib.style.context(["default", THEME]):
        yield


def sheet(title: str, height: float, rows: int, columns: int, **grid: Any) -> tuple[Figure, np.ndarray]:
    """A titled figure, and its axes as a [rows, columns] array."""
    figure = Sheet(figsize=(WIDTH, height), dpi=DPI, layout="constrained")
    figure.suptitle(label(title, 95))
    return figure, figure.subplots(rows, columns, squeeze=False, **grid)


def panels(
    title: str, count: int, columns: int, height: float, xlabel: str, ylabel: str = "", **grid: Any
) -> tuple[Figure, list[Axes]]:
    """A sheet of `count` axes in rows of that `height`, labelled along its lower and its left edge."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure, axes = sheet(title, 0.5 + height * rows, rows, columns, **grid)
    for ax in axes[:, 0]:
        ax.set_ylabel(ylabel)
    for ax in axes.flat[count - columns : count]:
        ax.set_xlabel(xlabel)
    for ax in axes.flat[count:]:
        ax.remove()
    return figure, list(axes.flat[:count])


def label(text: str, most: int = 44) -> str:
    """One line that fits. A long name loses its middle, since names mostly differ at their ends.

    A character that no font has is written as its code, such as \\u65e5, since all boxes look alike.
    """
    text = "".join(each if drawable(each) else ascii(each)[1:-1] for each in one_line(text))
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


@cache
def drawable(text: str) -> bool:
    if text.isascii():
        return True
    fonts = [get_font(findfont(FontProperties(family=[name]))) for name in FONTS]
    return all(any(font.get_char_index(ord(character)) for font in fonts) for character in text)


def legend(figure: Figure, curves: Sequence[Entry], keys: Sequence[Entry] = ()) -> None:
    """Under the panels: the curves, and below them the keys to other marks. The sheet grows to hold them."""
    blocks = [(entries, _columns(entries)) for entries in (keys, curves) if entries]
    heights = [0.06 + 0.17 * -(-len(entries) // columns) for entries, columns in blocks]
    total = figure.get_figheight() + sum(heights)
    figure.set_figheight(total)
    figure.set_layout_engine("constrained", rect=(0, sum(heights) / total, 1, 1 - sum(heights) / total))
    for index, (entries, columns) in enumerate(blocks):
        by_row = [entry for column in range(columns) for entry in entries[column::columns]]
        anchor = (0.5, sum(heights[:index]) / total)
        handles, texts = zip(*by_row, strict=True)
        figure.legend(
            handles, texts, ncols=columns, loc="lower center", bbox_to_anchor=anchor, borderaxespad=0
        )


def joined_key(study: Study, rows: pd.DataFrame) -> list[Entry]:
    """For a model that joins its layers: whether `rows`, which have keys, show what its head reads."""
    joined = set(study.layers["key"][study.layers["role"] == "joined"]) if len(study.layers) else set()
    texts = {}
    for curve in study.scored_curves:
        shown = "joined" if joined & set(rows["key"][rows["curve"] == curve.name]) else "by the last alone"
        for name in parse(curve.model).filling("join"):
            texts[f"{name} classifies from all its layers, shown {shown}"] = Line2D([], [], linestyle="none")
    return [(handle, text) for text, handle in texts.items()]


def _columns(entries: Sequence[Entry]) -> int:
    """The fewest rows that fit the sheet, evenly filled. A handle and the gaps are 6 letter heights wide."""
    font = FontProperties(family=FONTS, size=LEGEND_SIZE)
    sizes = (text_to_path.get_text_width_height_descent(text, font, False) for _, text in entries)
    widths = [width + 6 * LEGEND_SIZE for width, _, _ in sizes]
    for rows in range(1, len(entries)):
        columns = -(-len(entries) // rows)
        if sum(max(widths[column::columns]) for column in range(columns)) <= 72 * WIDTH:
            return columns
    return 1


@themed()
def as_png(figure: Figure) -> bytes:
    """With a palette, which takes a third of the space and looks the same."""
    pixels, png = io.BytesIO(), io.BytesIO()
    _laid_out(figure).savefig(pixels, format="rgba", dpi=figure.dpi)
    image = Image.frombytes("RGBA", figure.canvas.get_width_height(physical=True), pixels.getvalue())
    image = image.convert("RGB").quantize(128)
    image.save(png, format="png", dpi=(figure.dpi, figure.dpi), optimize=True)
    return png.getvalue()


@themed()
def as_pdf(figure: Figure) -> bytes:
    pdf = io.BytesIO()
    _laid_out(figure).savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return pdf.getvalue()


def _laid_out(figure: Figure) -> Figure:
    """Once for every format. While a figure has a layout engine, each save draws it twice."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    return figure
