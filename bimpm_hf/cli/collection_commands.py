"""The commands that work on collections."""

import logging
import re
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..files import require_empty
from ..runtime.predictions import unlike
from ..runtime.sentences import number
from ..search.clustering import Links
from ..search.corpus import Corpus
from ..search.index import Index
from ..search.review import review_table
from ..search.storage import require_index
from ..tables.writing import check_output, write_rows
from ..terminal import printable
from .arguments import FILE_OPTIONS
from .pair_commands import refuse_overwriting

logger = logging.getLogger(__name__)

SAMPLE_GROUPS, SAMPLE_ROWS = 3, 3
REVIEWED_CANDIDATES = 5  # of each query


def run_search(args: Namespace) -> None:
    check_outputs(args, args.collection, args.queries)
    if args.collection == args.queries == "-":
        raise InputError("Standard input can be read only once; give the collection as a file.")
    index = open_index(args)
    threshold = index.search_threshold(args.threshold, args.top_k, args.one_to_one)
    asked = read_queries(index, args)
    logger.info("Searching for %s.", asked.described())
    scored = list(index.score_candidates(asked, args.top_k))
    found = index.hits(asked, scored, args.top_k, threshold, args.one_to_one)

    corpus = index.corpus
    theirs = [
        [f"{side}_{name}" for name in each.names] for side, each in (("query", asked), ("match", corpus))
    ]
    ours = ["query", "result", "corpus_id", "score", *["group"] * (corpus.groups is not None)]

    def rows() -> Iterator[list[Any]]:
        for query, (values, hits) in enumerate(zip(asked.rows, found, strict=True)):
            for hit in hits:
                outcome = (hit | {"score": round(hit["score"], 6)}).values()
                yield [query, *values, "match", *outcome, *corpus.rows[hit["corpus_id"]]]
            if not hits:
                yield [query, *values, "no match", *[None] * (len(ours) - 2 + len(corpus.names))]

    write_rows(args.output, [ours[0], *theirs[0], *ours[1:], *theirs[1]], rows())
    matched = sum(map(bool, found))
    logger.info(
        "%s of %s queries have a match, at threshold %g.", f"{matched:,}", f"{len(found):,}", threshold
    )
    if args.review:
        best = [(each.texts[:REVIEWED_CANDIDATES], each.scores[:REVIEWED_CANDIDATES]) for each in scored]
        queries = np.repeat(np.arange(len(best)), [len(texts) for texts, _ in best])
        write_review(
            args.review,
            Links(queries, *map(np.concatenate, zip(*best, strict=True))),
            threshold,
            asked,
            corpus,
        )


def run_dedupe(args: Namespace) -> None:
    check_outputs(args, args.collection)
    index = open_index(args)
    representatives, scores = index.representatives(args.threshold)
    corpus, threshold = index.corpus, index.duplicate_threshold(args.threshold)
    groups = number(representatives.tolist())[1]
    sizes = np.bincount(groups)
    if index.judge.bounded:  # a text is a perfect match for itself
        scores[np.isnan(scores) & (sizes[groups] > 1)] = 1
    added = zip(groups.tolist(), representatives.tolist(), scores.round(6).tolist(), strict=True)
    rows = (
        [*values, row, group, chosen, None if np.isnan(score) else score, corpus.texts[chosen]]
        for row, (values, (group, chosen, score)) in enumerate(zip(corpus.rows, added, strict=True))
    )
    ours = unlike(["corpus_id", "group", "representative", "score", "representative_text"], corpus.names)
    write_rows(args.output, [*corpus.names, *ours], rows)
    logger.info("%s", summary(corpus, groups, sizes, threshold))
    if args.review:
        write_review(args.review, index.links(), threshold, corpus, corpus)


def run_index(args: Namespace) -> None:
    if args.add:
        require_index(args.output)
        index = Index(args.output, args.model, label=args.label, device=args.device, revision=args.revision)
        index.add(Path(args.collection), args.group, **read_options(args))
    else:
        require_empty(Path(args.output))
        index = open_index(args)
    index.save(args.output)
    logger.info("Saved an index of %s rows in %s.", f"{len(index):,}", args.output)


def read_options(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("columns", *FILE_OPTIONS)}


def read_queries(index: Index, args: Namespace) -> Corpus:
    options = {name: getattr(args, f"query_{name}") for name in read_options(args)}
    try:
        return index.read_queries(Path(args.queries), **options)
    except InputError as error:
        raise InputError(re.sub(rf"`({'|'.join(options)})=", r"`query_\1=", str(error))) from error


def open_index(args: Namespace) -> Index:
    settings = {"label": args.label, "device": args.device, "revision": args.revision}
    index = Index(args.collection, args.model, getattr(args, "group", None), **settings, **read_options(args))
    logger.info("The collection has %s.", index.corpus.described())
    return index


def check_outputs(args: Namespace, *sources: str) -> None:
    """Before the long work."""
    paths = [Path(source).expanduser() for source in sources]
    read = [*paths, *(inner for path in paths if path.is_dir() for inner in path.rglob("*"))]
    check_output(args.output)
    refuse_overwriting(read, args.output)
    if args.review:
        review = Path(args.review).expanduser().resolve()
        check_output(review)
        if review.exists() or (args.output and review == Path(args.output).expanduser().resolve()):
            raise InputError(f"--review {args.review} is taken, and may hold labels; choose another file.")


def write_review(path: str, links: Links, threshold: float, first: Corpus, second: Corpus) -> None:
    names, rows = review_table(links, threshold, first, second)
    write_rows(path, names, rows)
    logger.info(
        "Wrote %d pairs to %s. Label them 1 for a match and 0 for none, then train on it.", len(rows), path
    )


def summary(corpus: Corpus, groups: np.ndarray, sizes: np.ndarray, threshold: float) -> str:
    shared = np.flatnonzero(sizes > 1)
    lines = [
        f"At threshold {threshold:g}, {sizes[shared].sum():,} of {len(groups):,} rows are in {len(shared):,} "
        f"groups of duplicates, the largest of {sizes.max():,}. One row a group leaves {len(sizes):,}."
    ]
    by_size = shared[np.argsort(-sizes[shared], kind="stable")]
    for group in by_size[:: len(by_size) // SAMPLE_GROUPS or 1][:SAMPLE_GROUPS]:
        lines.append(f"Group {group}, {sizes[group]:,} rows:")
        texts = dict.fromkeys(corpus.texts[row] for row in np.flatnonzero(groups == group))
        lines += [f"  {printable(text[:100])}" for text in list(texts)[:SAMPLE_ROWS]]
    return "\n".join(lines)
