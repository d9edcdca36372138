"""Helpers for all plots. Drawing needs the `plots` extra."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from biasfix.core.errors import UsageError
from biasfix.core.extras import require_extra
from biasfix.core.files import atomic
from biasfix.formats.write.destination import check_output
from biasfix.formats.write.escapes import printable

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_CHINESE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")
_LABEL_SPACING = {"iter_lim": 300, "expand": (1.15, 1.6), "force_text": (0.3, 0.6), "force_static": (0.3, 0.6)}
LabelledPoints = tuple[Any, Sequence[Sequence[float]], Sequence[str]]  # axes, points on them, and the points' labels


def check_plot(path: Path, option: str = "-o", inputs: Sequence[Path] = ()) -> None:
    """Raise an error now, before any work, if the plot could not be saved."""
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise UsageError(f"{option} {path}: not a format for plots", "end the name with .png, .svg or .pdf")
    require_extra("plots", "a plot")
    check_output(path, list(inputs), option)


@contextmanager
def saved_figure(path: Path, width: float, height: float) -> Iterator[Any]:
    """A matplotlib figure that is saved when the block ends. Dollar signs in its text are not read as maths."""
    from matplotlib import font_manager, rc_context
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    fonts = ["DejaVu Sans", *(name for name in _CHINESE_FONTS if name in font_manager.get_font_names())]
    style = {"text.parse_math": False, "font.family": fonts, "axes.spines.top": False, "axes.spines.right": False}
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        FigureCanvasAgg(figure := Figure((width, min(height, 200)), layout="constrained"))
        yield figure
        with atomic(path) as scratch:
            figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=150)


def panels(figure: Any, count: int, across: int = 3) -> list[Any]:
    across = min(across, count)
    return [figure.add_subplot(math.ceil(count / across), across, number + 1) for number in range(count)]


def shorten(text: str, limit: int = 40) -> str:
    text = printable(" ".join(text.split()))
    return text if len(text) <= limit else f"{text[: limit - 1].rstrip()}…"


def label_points(figure: Any, labelled: Sequence[LabelledPoints], size: float = 8) -> None:
    """Put labels beside points without overlaps. Call it last, because it freezes the layout."""
    from adjustText import adjust_text

    figure.canvas.draw()
    figure.set_layout_engine("none")
    for axes, points, labels in labelled:
        merged: dict[tuple[float, ...], str] = {}  # points that coincide share one label
        for point, label in zip(map(tuple, points), labels, strict=True):
            if all(map(math.isfinite, point)):
                merged[point] = f"{merged[point]}, {label}" if point in merged else label
        texts = [axes.text(*point, label, fontsize=size, ha="center", va="center") for point, label in merged.items()]
        line = {"arrowstyle": "-", "color": "grey", "linewidth": 0.5}
        with redirect_stdout(io.StringIO()):  # adjust_text prints while it works
            adjust_text(texts, ax=axes, arrowprops=line, prevent_crossings=False, **_LABEL_SPACING)
