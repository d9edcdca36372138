"""What all plots share. They are drawn with the `plots` extra."""

import importlib.util
import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from biasfix.core.errors import BiasfixError
from biasfix.core.files import atomic
from biasfix.formats.write.destination import check_output
from biasfix.formats.write.escapes import printable

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_CHINESE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")
_REPELLING = {
    "iter_lim": 300,
    "expand": (1.15, 1.6),
    "force_text": (0.3, 0.6),
    "force_static": (0.3, 0.6),
    "prevent_crossings": False,
}
LabelledPoints = tuple[Any, Sequence[Sequence[float]], Sequence[str]]  # axes, points on them, and the points' names


def check_plot(path: Path, flag: str = "-o", inputs: Sequence[Path] = ()) -> None:
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise BiasfixError(f"{flag} {path}: a plot is saved as .png, .svg or .pdf; name it so")
    if missing := [name for name in ("matplotlib", "adjustText") if not importlib.util.find_spec(name)]:
        raise BiasfixError(f"a plot needs {missing[0]}; install it with: pip install 'biasfix[plots]'")
    check_output(path, list(inputs), flag)


@contextmanager
def saved_figure(path: Path, width: float, height: float) -> Iterator[Any]:
    """A matplotlib figure that is saved when the block ends. Dollar signs in its text stay text."""
    from matplotlib import font_manager, rc_context
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    fonts = ["DejaVu Sans", *(name for name in _CHINESE_FONTS if name in font_manager.get_font_names())]
    style = {"text.parse_math": False, "font.family": fonts, "axes.spines.top": False, "axes.spines.right": False}
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        FigureCanvasAgg(made := Figure((width, min(height, 200)), layout="constrained"))
        yield made
        with atomic(path) as scratch:
            made.savefig(scratch, format=path.suffix[1:].lower(), dpi=150)


def panels(made: Any, count: int, across: int = 3) -> list[Any]:
    across = min(across, count)
    return [made.add_subplot(math.ceil(count / across), across, number + 1) for number in range(count)]


def shorten(text: str, most: int = 40) -> str:
    text = printable(" ".join(text.split()))
    return text if len(text) <= most else f"{text[: most - 1].rstrip()}…"


def label_points(made: Any, named: Sequence[LabelledPoints], size: float = 8) -> None:
    """Puts names by points, clear of each other. It fixes the layout, so it comes last."""
    from adjustText import adjust_text

    made.canvas.draw()
    made.set_layout_engine("none")
    for axes, points, names in named:
        known: dict[tuple[float, ...], list[str]] = {}
        for point, name in zip(points, names, strict=True):
            if all(map(math.isfinite, point)):
                known.setdefault(tuple(point), []).append(name)
        texts = [axes.text(*at, ", ".join(own), fontsize=size, ha="center", va="center") for at, own in known.items()]
        line = {"arrowstyle": "-", "color": "grey", "linewidth": 0.5}
        with redirect_stdout(io.StringIO()):  # it prints as it works
            adjust_text(texts, ax=axes, arrowprops=line, **_REPELLING)
