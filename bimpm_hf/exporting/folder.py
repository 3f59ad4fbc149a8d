"""Writing an export's folder, and checking it against the model."""

import gc
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from torch import Tensor

from ..errors import InputError
from ..files import require_empty, staged
from ..hub import public_sources
from ..models.tokenization_bimpm import BiMPMTokenizer
from ..quiet import quiet_libraries
from ..runtime.checkpoints import CARD_FILE, find_model, has_encoder
from ..runtime.graphs import ONNX_EXTRA
from ..runtime.matcher import Matcher
from ..runtime.older_exports import WholeGraphEngine
from ..runtime.scoring import Scorer
from ..runtime.torch_engine import TorchEngine, load_model
from .stages import EncoderStages, Stages

EXAMPLE = [("a b", "h i j"), ("c d e f", "k"), ("ggg", "l m zzyzxq")]  # to trace with
FLOAT_TOLERANCE = 1e-4
INT8_TOLERANCE = 0.05  # of the largest logit


@quiet_libraries()
def export(model: str | Path, output: str | Path, int8: bool = False, revision: str | None = None) -> float:
    """Write a folder that runs on `onnxruntime` and `tokenizers` alone. Returns its typical logit error."""
    try:
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise InputError(ONNX_EXTRA) from error
    require_empty(Path(output))
    source = find_model(model, revision)
    original = Matcher(source, "cpu")
    loaded, tokenizer = load_model(source), BiMPMTokenizer.from_pretrained(source)

    with staged(Path(output)) as folder:
        loaded.config.sources = public_sources(loaded.config.sources)
        loaded.config.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        for code in folder.glob("*.py"):
            code.unlink()
        if (card := source / CARD_FILE).is_file():  # the terms of the weights go with them
            (folder / card.name).write_bytes(card.read_bytes())
        return add_graphs(folder, original, tokenizer, int8)


def add_graphs(folder: Path, original: Matcher, tokenizer: BiMPMTokenizer, int8: bool) -> float:
    from .graphs import write_graphs  # it needs the extra

    pairs, engine = sample_pairs(tokenizer), original.scorer.engine
    assert isinstance(engine, TorchEngine)
    with quietly(), no_collection():
        kind = EncoderStages if has_encoder(original.config) else Stages
        stages = kind(engine.model, int8, input_ids(tokenizer, pairs))
        write_graphs(stages, input_ids(tokenizer, EXAMPLE), folder)
    return check(original, Matcher(folder), pairs, int8)


@contextmanager
def quietly() -> Iterator[None]:
    """The exporter gives advice that is for us, not for the user."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


@contextmanager
def no_collection() -> Iterator[None]:
    """Tracing makes millions of objects that last, and the collector would search them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def input_ids(tokenizer: BiMPMTokenizer, pairs: list[tuple[str, str]]) -> Tensor:
    return tokenizer(pairs, padding=True, return_tensors="pt")["input_ids"]


def sample_pairs(tokenizer: BiMPMTokenizer) -> list[tuple[str, str]]:
    """Random sentences of the model's own words and made-up ones. They also set the range of int8 inputs."""
    random = np.random.default_rng(0)
    made_up = ["".join(random.choice(list("aeklmorst12"), random.integers(1, 12))) for _ in range(200)]
    words = [*tokenizer.known_words()[:5000], *made_up, "ключ"]
    texts = [" ".join(random.choice(words, random.integers(1, 40))) for _ in range(400)]
    # Only near copies bring the word features to their limits.
    misspelt = [(text, " ".join(word + word[-1:] for word in text.split())) for text in texts[:40]]
    return [
        *misspelt,
        *zip(texts[::2], texts[1::2], strict=True),
        ("", ""),
        ("zzyzxq", ""),
        (texts[0], texts[0]),
    ]


@quietly()  # the sample may be longer than the model's limit
def check(original: Matcher, exported: Matcher, pairs: list[tuple[str, str]], int8: bool) -> float:
    whole = Scorer(WholeGraphEngine(exported.folder), exported.scorer.tokenizer, exported.config)
    expected, few = original.logits(pairs), pairs[-20:]
    alone = np.concatenate([exported.logits([pair]) for pair in few])
    # A near-tie in max-attentive matching can fall either way, so a few pairs may be further off.
    typical = max(
        float(np.quantile(np.abs(exported.logits(pairs) - expected), 0.9)),
        *(float(np.median(np.abs(logits - expected[-20:]))) for logits in (alone, whole.logits(few))),
    )
    allowed = (INT8_TOLERANCE if int8 else FLOAT_TOLERANCE) * max(float(np.abs(expected).max()), 1)
    if not typical <= allowed:
        advice = "export without `int8=True`" if int8 else "please report this"
        raise InputError(
            f"The export's logits are off by {typical:.2g}, where {allowed:.2g} is allowed; {advice}."
        )
    return typical
