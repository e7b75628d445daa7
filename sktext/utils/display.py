"""Small tables for a terminal and a notebook, in which user text is escaped."""

import html
import unicodedata
from collections.abc import Mapping
from typing import Any

MAX_ROWS = 20


class TableReprMixin:
    """A result that prints as a titled table, and converts to a DataFrame."""

    def _get_title(self) -> str:
        raise NotImplementedError

    def _get_columns(self) -> Mapping[str, Any]:
        raise NotImplementedError

    def to_frame(self) -> Any:
        """Return the rows as a pandas DataFrame. Requires pandas.

        Returns
        -------
        pandas.DataFrame
        """
        import pandas as pd

        return pd.DataFrame(dict(self._get_columns()))

    def _format_rows(self) -> list[list[str]]:
        columns = self._get_columns()
        cells = [
            [truncate_text(name), *map(_format_cell, values[:MAX_ROWS])]
            for name, values in columns.items()
        ]
        rows = [list(row) for row in zip(*cells, strict=True)]
        if any(len(values) > MAX_ROWS for values in columns.values()):
            rows.append(["..."] * len(columns))
        return rows

    def __repr__(self) -> str:
        rows = self._format_rows()
        widths = [max(map(_get_width, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                " " * (w - _get_width(cell)) + cell for cell, w in zip(row, widths, strict=True)
            )
            for row in rows
        ]
        return "\n".join([self._get_title(), *lines])

    def _repr_html_(self) -> str:
        body = ""
        for i, row in enumerate(self._format_rows()):
            tag = "td" if i else "th"
            body += "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in row) + "</tr>"
        # The classes stop a notebook from reading $...$ as mathematics.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<caption>{html.escape(self._get_title())}</caption>{body}</table>"
        )


def _format_cell(value: Any) -> str:
    if getattr(value, "dtype", None) is not None and value.dtype.kind == "f":
        return f"{value:.4f}"
    return truncate_text(value)


def truncate_text(value: Any, max_length: int = 60) -> str:
    """Return `value` as one short line, with control characters escaped."""
    text = str(value)
    if len(text) > max_length:
        text = text[: max_length - 3] + "..."
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _get_width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )
