"""What a column's name says about its contents."""

import re

TEXT = {"text", "sentence", "sent", "string", "str", "phrase", "utterance", "content", "body", "s", "q", "t"}
FIRST = {"premise", "question", "query", "anchor", "prompt", "source", "src", "original", "claim"}
SECOND = {
    *("hypothesis", "answer", "passage", "document", "doc", "paragraph", "context", "evidence"),
    *("candidate", "response", "reply", "target", "tgt", "paraphrase", "sentence"),
}
SCORE = {"score", "rating", "grade", "similarity", "sim", "relatedness", "relevance"}
LABEL = SCORE | {
    *("label", "labels", "gold", "target", "class", "y", "is", "judgment", "judgement", "quality"),
    *("duplicate", "paraphrase", "match", "entailment", "correct", "relation", "verdict", "relevant", "rel"),
}
ID = {"id", "ids", "idx", "index", "qid", "pid", "docid", "uid", "guid", "uuid", "unnamed", "row", "number"}
METADATA = {
    *("genre", "source", "domain", "topic", "lang", "language", "split", "fold", "year", "date", "weight"),
    *(
        "rank",
        "count",
        "length",
        "author",
        "annotator",
        "note",
        "notes",
        "comment",
        "comments",
        "title",
        "url",
    ),
}
# The marks that tell twin columns apart, as in sentence1 and sentence2.
TWIN_MARKS = [
    *(("1", "2"), ("0", "1"), ("a", "b"), ("x", "y"), ("l", "r")),
    *(("left", "right"), ("first", "second"), ("one", "two")),
]
_KNOWN = TEXT | FIRST | SECOND | LABEL | ID | {"pair"} | {mark for marks in TWIN_MARKS for mark in marks}


def words_of(name: str) -> tuple[str, ...]:
    """`QuestionID`, `question_id` and `Question id` all give (question, id)."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return tuple(re.findall(r"\d+|[^\W\d_]+", spaced.casefold()))


def is_usual_name(name: str) -> bool:
    words = words_of(name)
    is_short = 0 < len(words) <= 3 and len(name.split()) <= 2
    return is_short and len(name) > 1 and _KNOWN.issuperset(words)


def names_a_group(name: str) -> bool:
    """Quora's qid1 and qid2 do not: they number the texts on both sides."""
    return bool(re.fullmatch(r"(q|question|query|topic|group)(id|idx|no)|group", "".join(words_of(name))))
