"""What a column's name says about its contents."""

import re

TEXT = {"text", "sentence", "sent", "string", "str", "phrase", "utterance", "content", "body", "s", "q", "t"}
FIRST = {
    *("premise", "question", "query", "anchor", "prompt", "source", "src", "original", "claim"),
    *("frage", "pregunta", "вопрос", "问题"),
}
SECOND = {
    *("hypothesis", "answer", "passage", "document", "doc", "paragraph", "context", "evidence"),
    *("candidate", "response", "reply", "target", "tgt", "paraphrase", "sentence"),
    *("antwort", "réponse", "respuesta", "ответ", "答案"),
}
SCORE = {"score", "rating", "grade", "similarity", "sim", "relatedness", "relevance"}
LABEL = SCORE | {
    *("label", "labels", "gold", "target", "class", "y", "is", "judgment", "judgement", "quality"),
    *("duplicate", "paraphrase", "match", "entailment", "correct", "relation", "verdict", "relevant", "rel"),
}
KEY = {"id", "ids", "idx", "qid", "pid", "docid", "uid", "guid", "uuid", "unnamed"}
ID = KEY | {"index", "row", "number"}
METADATA = {
    *("genre", "source", "domain", "topic", "lang", "language", "split", "fold", "year", "date", "weight"),
    *("rank", "count", "length", "author", "annotator", "note", "notes", "comment", "comments"),
    *("remark", "remarks", "title", "url"),
}
# These only help to tell a header from a row.
OTHER = {
    *("pair", "name", "description", "subject", "message", "category", "intent", "ticket", "customer"),
    *("product", "brand", "price", "company", "address", "street", "city", "country", "email", "phone"),
    *("created", "updated", "time", "status"),
}
# The marks that tell twin columns apart, as in sentence1 and sentence2.
SIDE_MARKS = [("ltable", "rtable"), ("left", "right")]
TWIN_MARKS = [
    *SIDE_MARKS,
    *(("1", "2"), ("0", "1"), ("a", "b"), ("x", "y"), ("l", "r"), ("first", "second"), ("one", "two")),
]
_KNOWN = TEXT.union(FIRST, SECOND, LABEL, ID, METADATA, OTHER, *TWIN_MARKS)


def words_of(name: str) -> tuple[str, ...]:
    """`QuestionID`, `question_id` and `Question id` all give (question, id)."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return tuple(re.findall(r"\d+|[^\W\d_]+", spaced.casefold()))


def is_usual_name(name: str) -> bool:
    words = words_of(name)
    is_short = 0 < len(words) <= 3 and len(name.split()) <= 2 and not name.endswith(("?", "!", "."))
    return is_short and len(name) > 1 and all({word, word.removesuffix("s")} & _KNOWN for word in words)


def looks_like_a_name(name: str) -> bool:
    """Also `faq_entry` and `Satz1`, which are weaker signs."""
    return is_usual_name(name) or bool(re.fullmatch(r"[^\W\d_]+([12]|_\w+)", name))


def names_a_key(name: str) -> bool:
    """Of a record, so `cluster_id` and `index` do, but not `phone_number`."""
    words = words_of(name)
    return not KEY.isdisjoint(words) or ID.issuperset(words)


def names_a_group(name: str) -> bool:
    """Quora's qid1 and qid2 do not: they number the texts on both sides."""
    return bool(re.fullmatch(r"(q|question|query|topic|group)(id|idx|no)|group", "".join(words_of(name))))
