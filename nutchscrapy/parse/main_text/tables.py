"""Fitting tables to Markdown. turbohtml would copy one with spans or uneven rows as raw HTML."""

from __future__ import annotations

import re

from turbohtml import Element

# Markdown spells out every empty and spanned cell.
_MOST_PADDING = 20
# Marks a table that is now plain blocks, so that those around it become so too.
_FLATTENED = "flattened-table"


def make_grid(table: Element) -> None:
    """Give each row one cell for each column. A table that lays out the page becomes plain blocks instead."""
    rows = table.select(":scope > tr, :scope > * > tr")
    cells = [row.select(":scope > td, :scope > th") for row in rows]
    grid = None if table.select_one(f"table, .{_FLATTENED}, h1, h2, h3, pre") else _grid(cells)
    if grid is None:
        for element in (table, *table.select(":scope > *"), *rows, *(cell for row in cells for cell in row)):
            element.tag = "div"
        table.add_class(_FLATTENED)
        return
    width = max(map(len, grid), default=0)
    for row, line in zip(rows, grid, strict=True):
        if not line:
            row.extract()
        elif len(line) < width or None in line:
            row.extend([cell or Element("td") for cell in line + [None] * (width - len(line))])
    for cell in table.select("[colspan], [rowspan]"):
        cell.attrs.clear()


def _grid(rows: list[list[Element]]) -> list[list[Element | None]] | None:
    """Each row's cells in their columns, with None for a gap. No grid is made if most of it would be gaps."""
    most_cells = _MOST_PADDING * sum(map(len, rows))
    grid: list[list[Element | None]] = []
    free_from: list[int] = []  # for each column, the first row that no cell reaches
    for number, row in enumerate(rows):
        line: list[Element | None] = []
        for cell in row:
            while len(line) < len(free_from) and free_from[len(line)] > number:
                line.append(None)
            across = _span(cell.attr("colspan"))
            if (len(line) + across) * len(rows) > most_cells:
                return None
            free_from[len(line) : len(line) + across] = [number + _span(cell.attr("rowspan"))] * across
            line += [cell, *[None] * (across - 1)]
        grid.append(line)
    return grid


def _span(text: str | None) -> int:
    return max(int(re.sub("[^0-9]", "", text)[:9] or 1), 1) if text else 1
