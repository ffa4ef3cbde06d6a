"""One part of a report: what it shows, and the files that go with it."""

import gzip
import hashlib
import io
import re
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from layermatch.data.bold import Grid
from layermatch.io import surfaces
from layermatch.io.nifti import to_image
from layermatch.io.tables import table_to_bytes
from layermatch.report.style import DPI, MUTED, styled

MAX_ROWS_SHOWN = 30


def file_name(text: str, keep: str = "") -> str:
    """Plain lower-case names stay as they are. Others become safe, and stay distinct."""
    plain = re.sub(rf"[^a-z0-9{keep}]+", "", text.lower())[:40]
    return plain if plain == text else f"{plain}+{hashlib.sha256(text.encode()).hexdigest()[:6]}"


@dataclass
class Section:
    """Blocks for the page and files for the output folder, whose names begin with `subject`."""

    title: str
    subject: str = ""
    simulated: bool = False
    folded: bool = False
    """Whether it is one of many alike, of which only the first is open at first."""
    blocks: list[dict[str, Any]] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    methods: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def text(self, text: str) -> None:
        self.blocks.append({"kind": "text", "text": text})

    def save(self, name: str, table: pd.DataFrame) -> None:
        """Write a table without showing it, as for the numbers behind a figure."""
        marked = table.assign(simulated=True) if self.simulated else table
        self.files[self._path("tables", name, "tsv")] = table_to_bytes(marked)

    def table(self, name: str, title: str, table: pd.DataFrame) -> None:
        self.save(name, table)
        head = table.head(MAX_ROWS_SHOWN)
        self.blocks.append(
            {
                "kind": "table",
                "title": title,
                "path": self._path("tables", name, "tsv"),
                "columns": [_heading(str(column)) for column in head.columns],
                "numeric": [pd.api.types.is_numeric_dtype(kind) for kind in head.dtypes],
                "rows": list(zip(*(_cells(head[column]) for column in head), strict=True)),
                "hidden_rows": len(table) - len(head),
            }
        )

    @styled
    def figure(self, name: str, title: str, figure: Figure, caption: str, *, table: str) -> None:
        """`table` is the name of the table that holds the figure's numbers."""
        if self.simulated:
            figure.text(1, 0, "simulated data", ha="right", va="top", color=MUTED, size=7)
        # Dates are left out, so that the same results give the same bytes.
        for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, dpi=DPI, bbox_inches="tight", metadata=metadata)
            self.files[self._path("figures", name, suffix)] = buffer.getvalue()
        paths = {suffix: self._path("figures", name, suffix) for suffix in ("png", "pdf")}
        block = {"kind": "figure", "title": title, "caption": caption, **paths}
        width = round(100 * figure.get_figwidth())
        self.blocks.append(block | {"table": self._path("tables", table, "tsv"), "width": width})

    def map(self, name: str, values: NDArray[Any], grid: Grid) -> None:
        if grid.files:
            for ending, content in surfaces.map_files(values, grid, name).items():
                self.files[self._path("maps", name, "")[:-1] + ending] = content
            return
        content = to_image(values, grid, simulated=self.simulated).to_bytes()
        self.files[self._path("maps", name, "nii.gz")] = gzip.compress(content, 3, mtime=0)

    def _path(self, folder: str, name: str, suffix: str) -> str:
        return f"{folder}/{'_'.join(filter(None, (self.subject, name)))}.{suffix}"


def _heading(column: str) -> str:
    for ending, unit in (
        ("_per_s", " per s"),
        ("_s", " (s)"),
        ("_ms", " (ms)"),
        ("_percent", " (%)"),
        ("_nats", " (nats)"),
        ("_mm", " (mm)"),
    ):
        if column.endswith(ending):
            column = column.removesuffix(ending) + unit
    return (
        column.replace("percentile_90", "90th percentile").replace("tr (", "TR (").replace("_", " ")
    )


def _cells(column: "pd.Series[Any]") -> list[str]:
    """A column as text, with one number of decimals throughout."""
    form = "{}"
    if column.dtype.kind == "b":
        column = column.map({True: "yes", False: "no"})
    elif column.dtype.kind in "iu":
        form = "{:,}"
    elif column.dtype.kind == "f":
        coarse = column.abs().max() >= 10 or str(column.name).endswith(("_percent", "_ms"))
        form = "{:z,.1f}" if coarse else "{:z.3f}"
        if column.name == "p" or str(column.name).startswith("p_"):
            form = "{:.2g}"
    return ["–" if pd.isna(value) else form.format(value) for value in column]
