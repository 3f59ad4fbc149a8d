"""Serve a model, best an export, with text-embeddings-inference's /predict and /rerank.

pip install fastapi uvicorn; python serve.py FOLDER [PORT]
"""

import sys
from collections.abc import Callable
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from bimpm_hf import InputError, Matcher

MAX_BYTES = 1_000_000  # of a request

matcher, app = Matcher(sys.argv[1]), FastAPI()


class Predict(BaseModel):
    inputs: tuple[str, str] | list[tuple[str, str]]
    raw_scores: bool = False


class Rerank(BaseModel):
    query: str
    texts: list[str]
    raw_scores: bool = False
    return_text: bool = False


def refusal(status: int, reason: str) -> JSONResponse:
    return JSONResponse({"error": reason, "error_type": "Validation"}, status)


@app.middleware("http")
async def limit_size(request: Request, go_on: Callable[..., Any]) -> Any:
    if "transfer-encoding" in request.headers:
        return refusal(411, "A request must state its Content-Length.")
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        return refusal(413, f"A request may have {MAX_BYTES:,} bytes; send fewer texts at once.")
    return await go_on(request)


@app.exception_handler(InputError)
def bad_input(request: Request, error: InputError) -> JSONResponse:
    return refusal(422, str(error))


def scores(pairs: list[tuple[str, str]], raw: bool) -> list[list[float]]:
    found = matcher.logits(pairs) if raw else matcher.predict(pairs)
    return found.reshape(len(pairs), len(matcher.labels)).tolist()


def best_first(results: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(results, key=lambda result: -result["score"])


@app.post("/predict")
def predict(body: Predict) -> Any:
    is_batch = isinstance(body.inputs, list)
    results = [
        best_first(
            [{"label": label, "score": score} for label, score in zip(matcher.labels, row, strict=True)]
        )
        for row in scores(body.inputs if is_batch else [body.inputs], body.raw_scores)
    ]
    return results if is_batch else results[0]


@app.post("/rerank")
def rerank(body: Rerank) -> Any:
    if len(matcher.labels) > 2:
        return refusal(422, "Reranking needs a model with one output or two classes.")
    rows = scores([(body.query, text) for text in body.texts], body.raw_scores)
    # Of two logits, only the difference says how well a text fits.
    fits = [row[1] - row[0] if body.raw_scores and len(row) == 2 else row[-1] for row in rows]
    texts = [{"text": text} if body.return_text else {} for text in body.texts]
    return best_first([{"index": index, "score": fit, **texts[index]} for index, fit in enumerate(fits)])


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]) if sys.argv[2:] else 8080, access_log=False)
