"""BEIR's layout: `queries` and `corpus`, and in `qrels/` a file of judgements by id for each split."""

from dataclasses import replace
from pathlib import Path

from ..errors import InputError, listed
from ..label_names import number_in
from ..tables.options import ReadOptions
from ..tables.records import joined
from ..tables.table import Table, as_text
from .linked_tables import record_of, records_by_id

JUDGEMENTS = "qrels"


def beir_files(judgements: Path) -> list[Path]:
    """The queries and the corpus that belong to this folder of judgements, or none."""
    found = [sorted(judgements.resolve().parent.glob(f"{name}.*")) for name in ("queries", "corpus")]
    is_beir = judgements.resolve().name == JUDGEMENTS and judgements.is_dir() and all(found)
    return [paths[0] for paths in found] if is_beir else []


def with_texts(table: Table, files: list[Path], options: ReadOptions) -> Table:
    """A table of judgements, with texts for its ids. If none is 0 or less, each is simply a match."""
    if len(table.names) != 3:
        raise InputError(
            f"Expected the columns query-id, corpus-id and score in {table.source}, "
            f"which has {listed(table.names)}; mend it."
        )
    queries, corpus = (_texts(path, options) for path in files)
    rows = []
    for number, (query_id, corpus_id, grade) in table.rows:
        query = record_of(query_id, queries, files[0], table, number)
        rows.append((number, [query_id, query, record_of(corpus_id, corpus, files[1], table, number), grade]))
    all_match = all((number_in(as_text(cells[3]).strip()) or 0) > 0 for _, cells in rows)
    names = ["query_id", "query", *(["positive"] if all_match else ["passage", "relevance"])]
    return replace(
        table,
        names=names,
        rows=((number, cells[: len(names)]) for number, cells in rows),
        has_header=True,
        spare_rows=[[None, None, text] for text in corpus.values()],
        facts=table.facts | {"joined": f"{files[0].name} and {files[1].name}"},
    )


def _texts(path: Path, options: ReadOptions) -> dict[str, str]:
    names, records = records_by_id(path, options)
    if "text" not in names:
        raise InputError(f"Expected an id and a column named text in {path}, but found {listed(names)}.")
    positions = [names.index(name) for name in ("title", "text") if name in names]
    return {key: joined(cells[position] for position in positions) for key, cells in records.items()}
