"""A table of numbers in a CSV file, as spreadsheets and people save one."""

import csv
import io
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from opwire import InvalidArgumentError
from opwire.core.dtypes import BFLOAT16, FLOAT32
from opwire.core.errors import excerpt
from opwire.core.literals import Literal, as_float64
from opwire.core.rounding import EXACT_UP_TO
from opwire.core.spec import Array

_DELIMITERS = "\t;|,"
_OTHER_MARK = {".": ",", ",": "."}
_BOOLEANS = {"true": True, "false": False}
_NUMBER = re.compile(
    r"[-+]?((\d[\d.,' ]*|[.,]\d+)(e[-+]?\d+)?|(nan|inf|infinity)\b)|(true|false)\b", re.I
)
_MISSING = re.compile(r"n/?a|null|none|#[A-Z/0]+[!?]?", re.I)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""A number that is a thousand times as large if its mark groups digits."""
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}' ]\d{{3}})+([{mark}]\d*)?")
    for mark, other in _OTHER_MARK.items()
}
_ONE_NUMBER = {
    ",": re.compile(r"-?\d+( \d{3})*(,\d+)?|-?\d{1,3}(,\d{3})*(\.\d+)?"),
    " ": re.compile(r"-?\d{1,3}( \d{3})*([.,]\d+)?"),
}
"""By delimiter, the rows that could be a single number."""
_TYPOGRAPHY = str.maketrans("\u2212\u2019\u00a0\u202f", "-'  ")


class CsvOptions(NamedTuple):
    """What a file may leave in doubt. With None, the file must settle it."""

    header: bool | None = None
    decimal: str | None = None


class _Row(NamedTuple):
    line: int
    cells: list[str]


def parse_csv(content: bytes, options: CsvOptions) -> Literal:
    """The numbers, which an op then types as it does JSON's. One row or column is a vector."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidArgumentError(
            f'expected UTF-8 text ({error}); save it as "CSV UTF-8"'
        ) from None
    lines = io.StringIO(text.translate(_TYPOGRAPHY), newline=None).readlines()
    lines = ["" if _is_comment(line) else line for line in lines]
    delimiter = _delimiter(lines, options)
    header, rows = _split_header(_rows(lines, delimiter), options)
    if not options.decimal:
        _refuse_split_numbers(header, rows, delimiter)
    named = len(header.cells) if header and delimiter != " " else 0
    columns = _columns(header, rows)
    if header and 1 < named <= columns[-1]:
        raise InvalidArgumentError(
            f"line {header.line} names {named} columns, but the rows have {columns[-1] + 1}; "
            "name each column, and quote any number that has a comma"
        )
    has_points = options.decimal == "." or (not options.decimal and delimiter != ";")
    if not (values := _plain_numbers(rows, columns, has_points)):
        mark = options.decimal or _decimal_mark(rows, delimiter)
        values = [_number(row, column, mark) for row in rows for column in columns]
    return Literal(tuple(n for n in (len(rows), len(columns)) if n != 1), values)


def format_csv(array: Array) -> bytes:
    """Each number has the fewest digits that identify it in its dtype. A vector is a column."""
    table = array.astype(FLOAT32) if array.dtype == BFLOAT16 else array
    np.savetxt(file := io.BytesIO(), np.atleast_1d(table), "%s", ",")
    return file.getvalue()


def _is_comment(line: str) -> bool:
    """Excel's `sep=;` counts as one, and its `#N/A` does not."""
    if line.startswith("#"):
        return not re.match(r"#[A-Z/0]+[!?]|#N/A", line)
    return "sep=" in line and bool(re.fullmatch(r'"?sep=."?\s*', line))


def _delimiter(lines: Sequence[str], options: CsvOptions) -> str:
    """It goes by the lines that start with a number, since a title may have any punctuation."""
    data = [line for line in lines if _NUMBER.match(line.lstrip(f' "{_DELIMITERS}'))]
    bare = re.sub(r'"[^"\n]*"', "0", "\n".join(map(str.strip, data)))
    found = [mark for mark in _DELIMITERS if mark in bare and mark != options.decimal]
    if found:
        return found[0]
    return " " if " " in bare else "\t"


def _rows(lines: Sequence[str], delimiter: str) -> list[_Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = [_Row(reader.line_num, [*map(str.strip, cells)]) for cells in reader]
    except csv.Error as error:
        raise InvalidArgumentError(f"line {reader.line_num}: {error}") from None
    # A row of one empty cell is not blank: it is `""`, as pandas writes a missing value.
    return [row for row in rows if any(row.cells) or lines[row.line - 1].strip() == '""']


def _split_header(rows: list[_Row], options: CsvOptions) -> tuple[_Row | None, list[_Row]]:
    """A row with even one number is data, so that a mistake in it is not skipped."""
    start = 0
    if options.header is not False:
        start = next((k for k, row in enumerate(rows) if not _is_text(row)), len(rows))
        start = max(start, bool(options.header))
    if not rows[start:]:
        raise InvalidArgumentError("expected rows of numbers, got none")
    first, *others = rows[start:]
    if (
        options.header is None
        and not start
        and others
        and _looks_like_column_numbers(first, others)
    ):
        raise InvalidArgumentError(
            f"line {first.line} may be data or the columns' numbers; pass --header or --no-header"
        )
    return rows[start - 1] if start else None, rows[start:]


def _is_text(row: _Row) -> bool:
    has_words = any(cell[:1].isalpha() and not _MISSING.fullmatch(cell) for cell in row.cells)
    return has_words and not any(map(_NUMBER.fullmatch, row.cells))


def _looks_like_column_numbers(first: _Row, others: Sequence[_Row]) -> bool:
    """pandas writes 0, 1, 2 and so on above columns that have no names."""
    counts = first.cells == list(map(str, range(len(first.cells))))
    return counts and not any(cell.lstrip("+-").isdigit() for row in others for cell in row.cells)


def _refuse_split_numbers(header: _Row | None, rows: Sequence[_Row], delimiter: str) -> None:
    """`1,5` or `1 500` may be one number under a header of one cell, and `1,050` anywhere."""
    if delimiter not in _ONE_NUMBER or (header and len(header.cells) > 1):
        return
    if not all(_ONE_NUMBER[delimiter].fullmatch(delimiter.join(row.cells)) for row in rows):
        return
    lines = [delimiter.join(row.cells) for row in rows if row.cells[1:]]
    if lines := [line for line in lines if header or re.search(r"[, ]0\d\d| .*,", line)]:
        raise InvalidArgumentError(
            f"{excerpt(lines[-1])} may be one number or several; "
            "quote the numbers, name each column, or pass --decimal"
        )


def _columns(header: _Row | None, rows: Sequence[_Row]) -> list[int]:
    """The columns that hold data. pandas and R number the rows in one that has no name."""
    # A column that has a name and no numbers is missing them. A title may be wider than the table.
    is_table_wide = header and len(header.cells) == len(rows[0].cells)
    named = [header, *rows] if header and is_table_wide and header.cells[-1] else rows
    width = max(len(row.cells) for row in named)
    for row in named:
        row.cells.extend([""] * (width - len(row.cells)))
    columns = [k for k in range(width) if any(row.cells[k] for row in named)] or [0]
    if header and columns[1:] and columns[0] == 0 and not header.cells[0]:
        labels = [row.cells[0] for row in rows]
        if not any(labels == list(map(str, range(k, k + len(rows)))) for k in (0, 1)):
            raise InvalidArgumentError(
                f"line {header.line}: the first column has no name, and may be the rows' labels; "
                "name it or remove it"
            )
        return columns[1:]
    return columns


def _plain_numbers(rows: Sequence[_Row], columns: list[int], has_points: bool) -> list[float]:
    """The quick way to read most files. It gives nothing if any cell needs more care."""
    cells = [row.cells[column] for row in rows for column in columns]
    text = "".join(cells)
    if "_" in text or ("." in text and not has_points):
        return []
    try:
        values = [*map(float, cells)]
    except ValueError:
        return []
    for k in np.flatnonzero(np.abs(as_float64(values)) >= EXACT_UP_TO).tolist():
        row, column = divmod(k, len(columns))
        values[k] = _number(rows[row], columns[column], ".")
    return values


def _decimal_mark(rows: Sequence[_Row], delimiter: str) -> str:
    """The mark of the first number that can be read only one way."""
    unsure = None
    for row in rows:
        for cell in row.cells:
            if _THOUSANDS.fullmatch(cell):
                if delimiter == ";" or "," in cell:
                    unsure = unsure or _unsure_of_mark(row.line, cell)
            elif marks := re.findall(r"[.,]", cell):
                return _OTHER_MARK[marks[-1]] if marks.count(marks[-1]) > 1 else str(marks[-1])
    if unsure:
        raise unsure
    return "."


def _unsure_of_mark(line: int, text: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"line {line}: {excerpt(text)} can be read in two ways; pass --decimal . or --decimal ,"
    )


def _number(row: _Row, column: int, mark: str) -> int | float:
    text = cell = row.cells[column]
    if _GROUPED[mark].fullmatch(cell):
        text = re.sub(rf"[{_OTHER_MARK[mark]}' ]", "", cell)
    try:
        if _OTHER_MARK[mark] not in text and "_" not in text:
            number = float(text.replace(mark, "."))
            if not (math.isinf(number) and "n" not in text.lower()):  # Or it has overflowed.
                return int(text) if text.lstrip("+-").isdigit() else number
    except ValueError:
        if (flag := _BOOLEANS.get(cell.lower())) is not None:
            return flag
    given = excerpt(cell) if cell else "nothing; write nan for a missing value"
    raise InvalidArgumentError(
        f"line {row.line}, column {column + 1}: expected a number, got {given}"
    )
