"""Tables as people save them, and tables that are safe to open."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.data.errors import InputError, reading, unknown

MISSING = ("", "n/a", "na", "nan")
MAX_BYTES = 2**30


def read_table(path: Path) -> pd.DataFrame:
    """Cells as stripped text, indexed by line number, under lower-case column names.

    Tabs, semicolons, commas or spaces separate the cells. A table of bare numbers, such as a motion
    file, gets the names column1, column2 and so on.
    """
    with reading(path, "a table in UTF-8", csv.Error):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is past the limit of 1 GB for a table. Save it as .npy.")
        rows = _rows(path.read_text(encoding="utf-8-sig"))
    if not rows:
        raise InputError(f"{path} is empty.")
    first = next(iter(rows))
    names = [cell.lower() for cell in rows[first]]
    if pd.to_numeric(pd.Series(names), errors="coerce").notna().all():
        if names == [str(number) for number in range(len(names))] and len(names) > 1:
            raise InputError(
                f"{path}: line {first} may be a header or data. Name the columns, or remove it."
            )
        names = [f"column{number}" for number in range(1, len(names) + 1)]
    else:
        del rows[first]
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path} has two columns named {twice[0]!r}.")
    for line, cells in rows.items():
        if len(cells) < len(names) - names.count("") or any(cells[len(names) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells, but line {first} has {len(names)}. "
                "The first line must name the columns, and every row needs a cell for each."
            )
    cells_by_line = [(cells + [""] * len(names))[: len(names)] for cells in rows.values()]
    table = pd.DataFrame(cells_by_line, index=list(rows), columns=names, dtype=object)
    return table.loc[:, table.columns != ""]


def column(table: pd.DataFrame, name: str, path: Path) -> "pd.Series[str]":
    if name.lower() not in table:
        raise InputError(f"{path}: {unknown('column', name, table.columns)}")
    return table[name.lower()]


def is_missing(cells: "pd.Series[str]") -> NDArray[np.bool_]:
    return np.array([cell.lower() in MISSING for cell in cells], bool)


def near_duplicates(names: list[str]) -> list[str]:
    """A phrase for each set of names that differ only in case or in a mark at the end."""
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(name.casefold().strip(".,;:\0"), []).append(name)
    return [" and ".join(map(repr, group)) for group in spellings.values() if len(group) > 1]


def numbers(
    table: pd.DataFrame, name: str, path: Path, *, allow_missing: bool = False
) -> NDArray[np.float64]:
    """A column as finite numbers, with NaN for missing cells where they are allowed."""
    cells = column(table, name, path)
    values = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, copy=True)
    if (bad := ~np.isfinite(values) & ~(allow_missing & is_missing(cells))).any():
        line, cell = cells.index[bad][0], cells[bad].iloc[0]
        hint = " Write decimals with a point and no other marks." if "," in cell else ""
        raise InputError(f"{path}, line {line}: {name} should be a number, but is {cell!r}.{hint}")
    return values


def table_to_bytes(table: pd.DataFrame) -> bytes:
    """TSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.rename(columns=_inert)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].astype(object).map(_inert)
    text = safe.to_csv(
        sep="\t", index=False, na_rep="n/a", float_format="%.7g", lineterminator="\n"
    )
    return text.encode()


def _inert(cell: object) -> object:
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell


def _rows(text: str) -> dict[int, list[str]]:
    """The rows that are not blank, by line number."""
    header = next((line.strip() for line in text.splitlines() if line.strip("\t;, ")), "")
    delimiter = next((mark for mark in "\t;," if mark in header), None)
    if delimiter is None:
        rows = {number: line.split() for number, line in enumerate(text.splitlines(), 1)}
        if header.lower() == "file":  # a list of paths, which may hold spaces
            rows = {number: [line.strip()] for number, line in enumerate(text.splitlines(), 1)}
    else:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True)
        rows = {}
        for cells in reader:
            rows[reader.line_num] = [cell.strip() for cell in cells]
    return {number: cells for number, cells in rows.items() if any(cells)}
