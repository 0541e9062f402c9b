"""A tool's tables as Python values."""

import csv
import io
import json
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from xplainer import notebook

if TYPE_CHECKING:
    import pandas  # type: ignore[import-untyped]

Value = str | float | bool | None

_FORMULA_STARTS = tuple("=+-@\t\r")
_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


@dataclass(frozen=True)
class Table:
    """One table of an answer. An unknown figure is None."""

    columns: dict[str, str]
    """Each column's id and its label, in order."""
    rows: list[dict[str, Value]]
    """Each row's values by column id."""
    properties: dict[str, str]
    """The figures and sentences that go with the whole table."""

    @classmethod
    def from_gviz(cls, table: dict[str, Any]) -> "Table":
        columns = {column["id"]: column["label"] for column in table.get("cols", [])}
        rows = [dict(zip(columns, _values(row), strict=True)) for row in table.get("rows", [])]
        return cls(columns, rows, table.get("p", {}))

    @classmethod
    def from_records(cls, rows: list[dict[str, Value]]) -> "Table":
        return cls({name: name for name in (rows[0] if rows else ())}, rows, {})

    def _repr_html_(self) -> str:
        return notebook.table_html(self.columns, self.rows)

    def to_pandas(self) -> "pandas.DataFrame":
        """The rows under their column ids. Needs pandas."""
        import pandas

        return pandas.DataFrame(self.rows, columns=list(self.columns))


def json_to_csv_string(json_data: str | bytes | dict[str, Any] | list[Any]) -> str:
    """The first table of a JSON answer that has columns, as the `data_csv` route writes it."""
    data = json.loads(json_data) if isinstance(json_data, str | bytes | bytearray) else json_data
    if data == []:
        return ""
    parts = data if isinstance(data, list) else [data]
    tables = [part for part in parts if isinstance(part, dict) and "cols" in part]
    if not tables:
        raise ValueError("this answer holds no table, so it has no CSV form")
    table = next((table for table in tables if table["cols"]), tables[0])
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(_inert(column.get("label", column.get("id"))) for column in table["cols"])
    writer.writerows(map(_inert, _values(row)) for row in table.get("rows", []))
    return text.getvalue()


def _values(row: dict[str, Any]) -> list[Value]:
    return [cell.get("v") if cell else None for cell in row.get("c", [])]


def _inert(value: Value) -> Value:
    """Keeps a spreadsheet from running a name as a formula, by the rule of convert/emit/csv.cc."""
    if not isinstance(value, str) or len(value) < 2 or _NEGATIVE_NUMBER.fullmatch(value):
        return value
    return f"'{value}" if value.startswith(_FORMULA_STARTS) else value
