"""Opening a file of any format as a table.  The contents tell the format: a `.csv` may well hold tabs."""

import io
import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..errors import InputError, listed
from .delimited import delimited_table
from .header import grid_table
from .json_rows import is_json, json_table
from .opening import decode, open_bytes, reading, source_name
from .options import ReadOptions, position_of
from .table import Row, Table, look_ahead

BATCH_ROWS = 4096


@contextmanager
def open_file(path: str | Path, options: ReadOptions) -> Iterator[Table]:
    source = source_name(path)
    with open_bytes(path) as stream:
        magic = stream.peek()[:4]
        if magic in (b"PAR1", b"PK\x03\x04"):
            file = stream if stream.seekable() else io.BytesIO(stream.read())  # both are read from the end
            yield _parquet_table(file, source) if magic == b"PAR1" else _sheet_table(file, source, options)
        else:
            text = decode(stream, source, options.encoding)
            read = json_table if is_json(source, text.head) and options.delimiter is None else delimited_table
            table = read(text, options)
            table.facts["encoding"] = text.encoding
            yield table


def arrow_table(source: str, names: list[str], batches: Iterable[Any], features: dict[str, Any]) -> Table:
    """`features` is as `datasets.Features.to_dict` gives it. Classes are read by their names."""
    class_names = {
        name: feature["names"]
        for name, feature in features.items()
        if name in names and isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }

    def rows() -> Iterator[Any]:
        for batch in batches:
            columns = [column.to_pylist() for column in batch.columns]
            for name, classes in class_names.items():
                position = names.index(name)
                columns[position] = map(dict(enumerate(classes)).get, columns[position])
            yield from zip(*columns, strict=True)

    return Table(source, names, enumerate(rows(), 1), features=features)


def _parquet_table(file: Any, source: str) -> Table:
    import pyarrow.parquet

    def batches() -> Iterator[Any]:
        with reading(source, pyarrow.ArrowException):
            yield from parquet.iter_batches(BATCH_ROWS, use_threads=False)

    with reading(source, pyarrow.ArrowException):
        parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    schema = parquet.schema_arrow
    info = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {})
    table = arrow_table(source, schema.names, batches(), info.get("features", {}))
    table.facts["format"] = "Parquet"
    return table


def _sheet_table(file: Any, source: str, options: ReadOptions) -> Table:
    import openpyxl

    def rows() -> Iterator[Row]:
        sheet.reset_dimensions()  # some writers store a wrong size
        with reading(source, SyntaxError):
            first, cells_of_rows = look_ahead(sheet.iter_rows(values_only=True))
            width = max(map(len, first), default=0)
            for number, cells in enumerate(cells_of_rows, 1):
                if cells:  # a sheet does not store the empty cells that end a row
                    yield number, [*cells, *[None] * (width - len(cells))]

    try:
        with reading(source, SyntaxError), warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
    except KeyError:
        raise InputError(f"{source} is an archive but no xlsx workbook; save it as xlsx or CSV.") from None
    titles = [sheet.title for sheet in workbook.worksheets]
    if options.sheet is None:
        sheets = [sheet for sheet in workbook.worksheets if _holds_a_table(sheet)] or workbook.worksheets[:1]
        if len(sheets) > 1:
            titles = [sheet.title for sheet in sheets]
            raise InputError(f"{source} has tables on the sheets {listed(titles)}; choose one with `sheet=`.")
        sheet = sheets[0]
    elif (position := position_of(options.sheet, titles)) is not None:
        sheet = workbook.worksheets[position]
    else:
        raise InputError(f"{source} has no sheet {options.sheet!r}; give `sheet=` one of {listed(titles)}.")
    table = grid_table(source, rows(), options, unit="row")
    table.facts |= {"format": "xlsx", "sheet": sheet.title}
    return table


def _holds_a_table(sheet: Any) -> bool:
    sheet.reset_dimensions()
    with closing(sheet.iter_rows(max_row=50, values_only=True)) as rows:
        wide_rows = sum(sum(cell is not None for cell in cells) > 1 for cells in rows)
    return sheet.sheet_state == "visible" and wide_rows > 1
