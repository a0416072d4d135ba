"""Tables of text, with any common separator, and spreadsheets, which are read as such tables."""

import codecs
import re
from itertools import zip_longest
from pathlib import Path

import numpy as np
import polars as pl

from faultdx.data.readers import layout as layouts
from faultdx.data.readers.contents import MIN_SAMPLES, Column, Contents, Unreadable, check_width
from faultdx.data.readers.layout import Layout

_HEAD_BYTES = 2**18
_HEAD_LINES = 400
_DAY_S = 86_400


def read_text(path: Path) -> Contents:
    return parse(path.read_bytes())


def read_workbook(path: Path) -> Contents:
    """The sheets that hold numbers. Where there are several, their names go before the columns'."""
    tables, refusals = {}, []
    for name, text in sheets(path).items():
        try:
            table = parse(text.encode())
        except Unreadable as refusal:
            # A sheet of notes is passed over, but not a sheet of samples with a fault in it.
            if len(re.findall(r"(?m)(^|\t)-?\d[\d.e-]*(\t|$)", text[:_HEAD_BYTES])) > MIN_SAMPLES:
                raise Unreadable(f"(sheet {name}) {refusal}") from None
            refusals.append(refusal)
        else:
            if len(table.lines if table.lines is not None else ()) >= MIN_SAMPLES:
                tables[name] = table
    if len(tables) == 1:
        return tables.popitem()[1]
    if refusals and not tables:
        raise refusals[0]
    whole = Contents()
    for name, table in tables.items():
        for number, column in enumerate(table.columns, 1):
            column.name = f"{name}/{column.name}" if column.name else f"{name}[{number}]"
        whole.columns += table.columns
        whole.scalars |= {f"{name}/{key}": value for key, value in table.scalars.items()}
        whole.empty_line = whole.empty_line or table.empty_line
    return whole


def sheets(path: Path) -> dict[str, str]:
    """Each sheet of a workbook, as tab-separated text."""
    import fastexcel

    book, found = fastexcel.read_excel(path), {}
    for name in book.sheet_names:
        text, numbers = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()
            for kind in ("string", "float")
        )
        # As text, fastexcel rounds numbers to nine decimals.
        exact = [
            pl.when(text[each].str.contains(r"^-?\d+\.\d{6,}$|^-?0$") | (numbers[each].abs() < 1))
            .then(numbers[each].cast(pl.String))
            .otherwise(text[each].str.replace_all(r"\s", " "))
            .alias(each)
            for each in text.columns
        ]
        found[name] = text.select(exact).write_csv(separator="\t", include_header=False)
    return found


def parse(data: bytes) -> Contents:
    data = data.removeprefix(codecs.BOM_UTF8)
    head = data[:_HEAD_BYTES]
    if b"\0" in head:
        raise Unreadable(
            "is neither UTF-8 text nor a format known by its extension. "
            "Save it as CSV (UTF-8), or give it the extension of its format."
        )
    if b"\r\r\n" in head or b"\n" not in head:  # From Python's csv on Windows, and from old Macs.
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r", b"\n")
        head = data[:_HEAD_BYTES]
    if head.count(b"\n") < _HEAD_LINES:
        data = _upright(data)
        head = data[:_HEAD_BYTES]
    raw = head.split(b"\n", _HEAD_LINES)
    if len(raw) > _HEAD_LINES or len(data) > len(head):
        raw.pop()
    # Samples are ASCII in any 8-bit encoding, so a stray byte can only spoil a name.
    layout = layouts.sniff([line.decode(errors="replace").rstrip("\r") for line in raw])
    check_width(len(layout.kinds), data.count(b"\n") if len(layout.kinds) > 64 else 0)
    body = memoryview(data)[sum(map(len, raw[: layout.start])) + layout.start :]
    return _table(_single_spaced(body) if layout.separator == " " else body, layout)


def _upright(data: bytes) -> bytes:
    """Turn a table that has a row a channel, so that it has a column a channel."""
    if data.count(b"\n") > 2 * _HEAD_LINES:
        return data
    lines = [line for line in data.decode(errors="replace").splitlines() if line.strip()]
    separator = layouts.separator_of(
        [line[:999].rpartition(" ")[0] or line[:999] for line in lines[-1:]], []
    )
    width = len(layouts.cells(lines[-1], separator)) if lines else 0
    if width < max(MIN_SAMPLES, len(lines) + 1):
        return data
    rows = [layouts.cells(line, separator) for line in lines]
    titles = [line for line, row in zip(lines, rows, strict=True) if len(row) < MIN_SAMPLES]
    channels = [row for row in rows if len(row) >= MIN_SAMPLES]
    if not any(layouts.is_number(cell) for cell in channels[0]):
        return data  # A header: this is a wide table with few rows.
    check_width(len(channels), width)
    turned = map("\t".join, zip_longest(*channels, fillvalue=""))
    return "\n".join([*titles, *turned]).encode()


def _single_spaced(body: memoryview) -> memoryview:
    """Drop the spaces that pad columns, leaving one between each two."""
    codes = np.frombuffer(body, np.uint8)
    keep = codes != ord(" ")
    keep[1:] |= codes[:-1] > ord(" ")
    return codes[keep].data


def _table(body: memoryview, layout: Layout) -> Contents:
    # One column more than expected shows up a row that is too long.
    keys = [f"c{n}" for n in range(len(layout.kinds) + 1)]
    source = b"".join([layout.separator.join(keys).encode(), b"\n", body])

    def load(number: type[pl.DataType], quote: str | None = '"') -> pl.DataFrame:
        types = [number if kind == "number" else pl.String for kind in (*layout.kinds, "text")]
        return pl.read_csv(
            source,
            separator=layout.separator,
            schema=dict(zip(keys, types, strict=True)),
            decimal_comma=layout.decimal_comma and layout.separator != ",",
            quote_char=quote,
            truncate_ragged_lines=True,
            encoding="utf8-lossy" if pl.String in types[:-1] else "utf8",
        )

    first = layout.start + 1
    contents = Contents(scalars=layout.scalars)
    try:
        frame = load(pl.Float64)
        nulls = frame.null_count().row(0)
        clean = nulls[-1] == frame.height and set(nulls) <= {0, frame.height}
    except pl.exceptions.PolarsError:
        clean = False
    if clean:
        contents.lines = range(first, first + frame.height)
    else:
        # A quote that is never closed would hide the line that it is on.
        cells = load(pl.String, None if source.count(b'"') % 2 else '"')
        frame = _tidied(cells, layout, source, contents)
    for series, name, kind in zip(frame, layout.names, layout.kinds, strict=False):
        if kind == "stamp":
            contents.columns.append(Column(name, _seconds(series), seconds=True))
        else:
            contents.columns.append(Column(name, series.to_numpy() if kind == "number" else None))
    return contents


def _tidied(frame: pl.DataFrame, layout: Layout, source: bytes, contents: Contents) -> pl.DataFrame:
    """The slow way: drop blank rows and comments, and name the line of a cell that is no number."""
    *keys, extra = frame.columns
    frame = frame.select(pl.all().str.strip_chars().str.strip_chars('"').fill_null(""))
    blank = frame.select(pl.all_horizontal(pl.all() == "")).to_series().to_numpy()
    comment = frame[keys[0]].str.contains(r"^#( |$)").to_numpy()
    kept = np.flatnonzero(~blank & ~comment)
    contents.lines = kept + layout.start + 1
    # A row of empty cells is how pandas and Excel write a sample that is missing in every channel.
    if kept.size and (inside := np.flatnonzero(blank[: kept[-1]])).size:
        lines = source.split(b"\n")
        mark = layout.separator.strip(" ").encode() or b"\n"
        doubtful = (n for n in inside if len(keys) == 1 or mark in lines[n + 1])
        contents.empty_line = next((int(n) + layout.start + 1 for n in doubtful), None)
    frame = frame[kept]
    if (long := frame[extra] != "").any():
        raise Unreadable(
            f"has more cells at {contents.place(long.arg_true()[0])} than the {len(keys)} in other "
            "rows. Correct or delete that line."
        )
    for key in (key for key, kind in zip(keys, layout.kinds, strict=True) if kind == "number"):
        marks = {"−": "-", "D": "e", **({",": ".", ".": "!"} if layout.decimal_comma else {})}
        numbers = frame[key].str.replace_many(marks).cast(pl.Float64, strict=False)
        if (wrong := numbers.is_null() & ~frame[key].str.contains(layouts.MISSING)).any():
            index = wrong.arg_true()[0]
            raise Unreadable(
                f"has {frame[key][index][:40]!r} at {contents.place(index)}, where a plain number "
                "should be. Correct or delete that line."
            )
        frame = frame.with_columns(numbers)
    return frame


def _seconds(stamps: pl.Series) -> np.ndarray:
    """Seconds from the first midnight. The date isn't read, so its order can't be mistaken."""
    parts = stamps.str.replace(",", ".").str.extract_groups(layouts.STAMP).struct.unnest()
    seconds = parts.cast(pl.Float64).to_numpy() @ np.array([3600.0, 60.0, 1.0])
    return seconds + _DAY_S * np.cumsum(np.diff(seconds, prepend=seconds[0]) < 60 - _DAY_S)
