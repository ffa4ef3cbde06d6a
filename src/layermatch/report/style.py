"""One look for every figure."""

from collections.abc import Callable, Iterable
from functools import wraps
from itertools import cycle
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
import numpy as np
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

P = ParamSpec("P")
T = TypeVar("T")

DPI = 150
WIDTH = 9.6
INK, MUTED, FAINT = "#1d2530", "#667080", "#c9ced6"
# Okabe and Ito's colours and two of Tol's, which stay distinct under colour blindness.
PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#D55E00",
    "#555555",
    "#882255",
    "#999933",
    "#56B4E9",  # late, since it is like a shade of the first
    "#F0E442",
)

NEUTRAL = "#8494a7"
# More of Tol's, for anything but models, so that a colour of the palette always means its model.
_OTHERS = ("#332288", "#DDCC77", "#44AA99", "#CC6677", "#88CCEE", "#AA4499", "#117733")
_SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # names from users may hold dollar signs
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}


def styled(draw: Callable[P, T]) -> Callable[P, T]:
    """Apply the look for the length of a call, leaving the user's own settings alone."""

    @wraps(draw)
    def with_style(*args: P.args, **kwargs: P.kwargs) -> T:
        with mpl.rc_context(_SETTINGS):
            return draw(*args, **kwargs)

    return with_style


def colour(number: int) -> str:
    return PALETTE[number % len(PALETTE)]


def other_colours(names: Iterable[Any]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(map(str, names)), cycle(_OTHERS), strict=False))


def shades(base: str, count: int) -> list[str]:
    """From light to dark, for the layers of one model."""
    steps = np.linspace(-0.6, 0.45, count) if count > 1 else [0]
    rgb = np.array(to_rgb(base))
    return [to_hex(tuple(rgb * (1 - abs(step)) + max(-step, 0))) for step in steps]


def panels(
    count: int, height: float, *, columns: int = 3, width: float = WIDTH, **options: Any
) -> tuple[Figure, list[Any]]:
    """A figure with `count` axes in rows of at most `columns`, each row `height` inches tall."""
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure(figsize=(width, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend(figure: Any, colours: dict[str, str], title: str | None = None) -> None:
    patches = [Patch(color=fill) for fill in colours.values()]
    figure.legend(patches, list(colours), title=title, loc="outside right center", alignment="left")


def task_title(task: str) -> str:
    return task.replace("_", " ").title()


def label_categories(ax: Any, names: list[Any], width: float) -> None:
    crowded = 0.062 * len(names) * max(len(str(name)) for name in names) > width
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(range(len(names)), list(map(str, names)), **slanted)
