"""Work out from its first lines how a text table is laid out."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from faultdx.data.readers.contents import Unreadable

MISSING = r"(?i)^([-+]?(nan|inf|infinity)|n/?a|null|none|-+|\?|#[a-z/0!?]+)?$"
STAMP = r"(\d{1,2}):(\d\d):(\d\d(?:[.,]\d+)?)"

_MISSING = re.compile(MISSING)
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eEdD][-+−]?\d+)?")
# A number that is dressed up, such as `0.5 g` or `(1,200.5)`, must be refused and not passed over.
_DRESSED = re.compile(r"[-+−(]?\d[\d,.' ]*(?<![.,]\d\d\.\d{4})\s?[^\d\s]{0,5}2?")
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|[mµμun]?(s|sec|g|v|m|pa|a)|(mm?|in)/s(ec)?(\^?2|²)?|k?hz|rpm|n·?m?|°?c|"
    r"units?|volts?|seconds|counts|-?"
)
_SETTING = re.compile(
    r"(?i)[#%\s\"]*(?P<name>[^\W\d][^:=,;\t\"]*?)[\s\"]*[:=,;\t][\s\",;]*"
    r"(?P<value>\d+(\.\d+)?(e[-+]?\d+)?)[\s,;]*(?P<unit>k?(hz|sa?/s|sps|samples/s)|rpm)?[\s\",;]*"
)
_LABVIEW_HEADER = re.compile(r"X_Value[\t,].*Comment\s*$|X_Value\t")
_STATES_A_RATE = re.compile(r"(?i)rate|freq|\bfs\b|rpm|采样")

Kind = Literal["number", "stamp", "text"]


@dataclass(frozen=True)
class Layout:
    separator: str
    """A space stands for any run of spaces."""
    decimal_comma: bool
    start: int
    """The number of lines above the first sample."""
    names: list[str]
    kinds: list[Kind]
    scalars: dict[str, float]
    """The settings in the title lines, such as `Sample rate: 25600`."""


def sniff(lines: list[str]) -> Layout:
    """The layout of a table that begins with `lines`, the last of which are taken to be data."""
    body = list(islice(filter(re.compile(r"\d").search, reversed(lines)), 32))
    body = body[: (len(body) + 1) // 2]  # In a short file, the rest may be titles.
    separator = separator_of(body, lines)
    rows = [cells(line, separator) for line in body]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    kinds = [_kind(column) for column in columns]
    live = [n for n, column in enumerate(columns) if kinds[n] == "number" and any(column)]
    if not live:
        raise Unreadable(
            "holds no column of numbers. Give a table with a row a sample and a column a channel."
        )
    for index in live:
        _refuse_ambiguous(columns[index], separator)
    # LabVIEW's titles are rows of numbers too, and its header has a column that the rows lack.
    header = next((n for n, line in enumerate(lines) if _LABVIEW_HEADER.match(line)), None)
    if header is None:
        start = _first_sample(lines, separator, live)
        titles = (line for line in lines[:start] if not _states_a_rate(line))
        above = [cells(line.lstrip("#% "), separator) for line in titles]
    else:
        start, above = header + 1, [cells(lines[header], separator)[:width]]
    numbers = [cell for index in live for cell in columns[index]]
    comma = sum("," in cell for cell in numbers) > sum("." in cell for cell in numbers)
    return Layout(
        separator, comma, start, _names(above, width, live), kinds, _scalars(lines[:start])
    )


def cells(line: str, separator: str) -> list[str]:
    if separator == " ":  # A unit in brackets belongs to the name before it.
        found = re.findall(r'"[^"]*"|\S+(?: [(\[][^\d\s]\S*[)\]])?', line)
        return [cell.strip('"') for cell in found]
    quoted = '"' in line and line.count('"') % 2 == 0
    parts = next(csv.reader([line], delimiter=separator)) if quoted else line.split(separator)
    return [cell.strip() for cell in parts]


def separator_of(body: list[str], lines: list[str]) -> str:
    """The separator of the data lines `body`. For one column, any that is not in them."""

    def mostly(pattern: str) -> bool:
        return sum(bool(re.search(pattern, line)) for line in body) > len(body) / 2

    for separator in ";|\t":
        if mostly(rf"\S\s*[{separator}]|^\t" if separator == "\t" else f"[{separator}]"):
            return separator
    if mostly(r"^\s*[-+]?\d+(,\d+)?([eE][-+]?\d+)?( +[-+]?\d+(,\d+)?([eE][-+]?\d+)?)+\s*$"):
        return " "
    if mostly(r"^\s*[-+]?\d+,\d+([eE][-+]?\d+)?\s*$"):
        # One column with decimal commas, or two of whole numbers? No whole number is -0 or 05.
        header = [line for line in lines if re.search(r"[^\W\deE]", line)][-1:]
        fraction = any(re.search(r"^\s*-0,|,0\d|\d[eE]", line) for line in body)
        signed = any(re.search(r"\d,\s*-", line) for line in body)
        if not signed and (fraction or (header and "," not in header[0])):
            return ";"
    if mostly(","):
        return ","
    return " " if mostly(r"\d\s+[-+.\d]|^\S+(\s+[-+]?[.\d]+\S*)+\s*$") else ";"


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _kind(column: tuple[str, ...]) -> Kind:
    filled = [cell for cell in column if not _MISSING.match(cell)]
    varies = len(set(filled)) > 2  # A column that only says `3hp` is a label.
    numbers = [cell for cell in filled if is_number(cell) or (varies and _DRESSED.fullmatch(cell))]
    if len(numbers) >= len(filled) / 2:
        return "number"
    return "stamp" if re.search(STAMP, filled[-1]) else "text"


def _refuse_ambiguous(column: tuple[str, ...], separator: str) -> None:
    marked = [cell for cell in column if "," in cell or "." in cell]
    grouped = marked and all(re.fullmatch(r"-?[1-9]\d{0,2}([.,]\d{3})+", cell) for cell in marked)
    if grouped and any(re.fullmatch(r"-?\d{3}", cell) for cell in column):
        raise Unreadable(
            f"holds {marked[0]} among whole numbers, which may be a decimal or have a thousands "
            "separator. Save it without thousands separators."
        )
    if separator == "," and "-0" in column and not marked and len(set(column)) > 1:
        raise Unreadable(
            "seems to use commas both between columns and as decimal marks. "
            "Save it with decimal points, or with semicolons between columns."
        )


def _first_sample(lines: list[str], separator: str, live: list[int]) -> int:
    """The first line of data. A faulty one counts, so that it is refused and not skipped."""

    def numbers(index: int) -> list[str]:
        row = cells(lines[index], separator)
        return [row[n] if n < len(row) else "" for n in live]

    def begins_as_data(row: list[str]) -> bool:
        first = next((cell for cell in row if cell), "-")
        return is_number(first) or bool(_MISSING.match(first) and first.strip("-"))

    def spoilt(index: int) -> bool:
        """Whether a line with a word in its first cell is a sample all the same."""
        if _STATES_A_RATE.search(lines[index]):
            return False
        if not any(map(is_number, row := numbers(index))):  # Alone, it would pass for a name.
            return len(row) == 1 and bool(re.fullmatch(r"\D*\d[.．]\d{4,}\D*", row[0]))
        under_header = index and all(cell and not is_number(cell) for cell in numbers(index - 1))
        return bool(under_header) or any(is_number(cell) and not cell.isdigit() for cell in row)

    whole = (n for n in range(len(lines)) if all(map(is_number, numbers(n))))
    partial = (n for n in range(len(lines)) if begins_as_data(numbers(n)))
    start = next(whole, None)
    if start is None:
        dressed = (n for n in range(len(lines)) if any(map(_DRESSED.fullmatch, numbers(n))))
        start = next(partial, None) or next(dressed, 0)
    while start and (begins_as_data(numbers(start - 1)) or spoilt(start - 1)):
        start -= 1
    # pandas heads the columns of an array 0, 1, 2, and leaves the corner above its index empty.
    first = cells(lines[start], separator)
    heads = first[1:] if first[0] == "" else first
    if len(first) > 1 and heads == [str(n) for n in range(len(heads))]:
        below = [numbers(n)[0] for n in range(start + 1, min(start + 9, len(lines)))]
        values = [float(cell) for cell in below if re.fullmatch(r"-?\d+\.\d+(e.\d+)?", cell)]
        start += first[0] == "" or values != sorted(values)
    return start


def _names(above: list[list[str]], width: int, live: list[int]) -> list[str]:
    """The column names in the lines just above the data, with their units if a row gives them."""
    header: list[list[str]] = []
    for row in reversed([row for row in above if any(cell.strip("-=_") for cell in row)]):
        if any(row[width:]):
            break
        row = (row + [""] * width)[:width]
        filled = [row[n] for n in live if row[n]]
        units = not header and all(_UNIT.fullmatch(cell) for cell in filled)
        # An index column often has no name, but a title has nothing beyond its first cell.
        if not units and not (filled and all(row[n] for n in live[1:])):
            break
        header.append(row)
    if header and all(_UNIT.fullmatch(header[0][n]) for n in live) and len(header) > 1:
        pairs = zip(header[1], (unit.strip("()[]-") for unit in header[0]), strict=True)
        return [f"{name} ({unit})" if name and unit else name for name, unit in pairs]
    for row in header:
        names = [row[n] for n in live]
        if len(set(names)) == len(names) and not any(map(is_number, names)):
            return row
    if len(header) > 1:  # Sensors on one row, and their axes on the next.
        return [" ".join(pair).strip() for pair in zip(header[1], header[0], strict=True)]
    return ["" if is_number(name) else name for name in header[0]] if header else [""] * width


def _states_a_rate(line: str) -> bool:
    return bool(_STATES_A_RATE.search(line) and _SETTING.fullmatch(line))


def _scalars(titles: list[str]) -> dict[str, float]:
    found = filter(None, map(_SETTING.fullmatch, titles))
    # `25.600` may be a thousands separator, so it states nothing.
    return {
        f"{each['name']} {(each['unit'] or '').replace('/', '')}".strip(): float(each["value"])
        for each in found
        if not re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", each["value"])
    }
