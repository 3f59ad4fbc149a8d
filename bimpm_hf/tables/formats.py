"""Opening a file of any format as a table.  The contents tell the format: a `.csv` may well hold tabs."""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .delimited import delimited_table
from .json_rows import is_json, json_table
from .opening import decode, open_bytes, reading, source_name
from .options import ReadOptions
from .sheets import sheet_table
from .table import Table

BATCH_ROWS = 4096


@contextmanager
def open_file(path: str | Path, options: ReadOptions) -> Iterator[Table]:
    source = source_name(path)
    with open_bytes(path) as stream:
        magic = stream.peek()[:4]
        if magic in (b"PAR1", b"PK\x03\x04"):
            file = stream if stream.seekable() else io.BytesIO(stream.read())  # both are read from the end
            yield _parquet_table(file, source) if magic == b"PAR1" else sheet_table(file, source, options)
        else:
            text = decode(stream, source, options.encoding)
            read = json_table if is_json(source, text.head) and options.delimiter is None else delimited_table
            table = read(text, options)
            table.facts["encoding"] = text.stream.encoding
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
            columns = [_values(column) for column in batch.columns]
            for name, classes in class_names.items():
                position = names.index(name)
                columns[position] = map(dict(enumerate(classes)).get, columns[position])
            yield from zip(*columns, strict=True)

    return Table(source, names, enumerate(rows(), 1), features=features)


def _values(column: Any) -> Any:
    if str(column.type).endswith("binary"):  # as Hive and Impala store strings
        with suppress(ValueError):
            column = column.cast("large_string")
    return column.to_pylist()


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
