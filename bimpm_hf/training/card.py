"""The model card. It names no row, file or path of the user's."""

import re
import string
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

from ..models.configuration_pair import PairConfig

STARTER_SOURCE = "weights: the bimpm-hf starter"
STARTER_TERMS = """
## Terms

These weights descend from the bimpm-hf starter, which was trained on Quora Question Pairs, SNLI, WikiQA and
TREC-QA. Some of those allow no commercial use; the starter's card gives the terms of each.
"""
TEMPLATE = """\
---
{metadata}
---

# {title}

This {architecture} model reads two sentences and {purpose}.
It was trained with `bimpm-hf`, and loads without it.

## Use

```python
from transformers import pipeline

classify = pipeline("text-classification", model={location!r}, trust_remote_code=True)
print(classify({{"text": "How old are you?", "text_pair": "What is your age?"}}, top_k=None))
```

## Outputs

{labels}

## Validation results

{results}

## Training

{settings}

## Sources

{sources}
{terms}"""
PURPOSES = {
    "classes": "picks a class",
    "ranking": "says how well the second fits the first",
    "scores": "gives a score",
}


def model_card(
    config: PairConfig,
    task: str,
    metrics: dict[str, float],
    settings: dict[str, Any],
    name: str,
    repository: str | None,
) -> str:
    results = [
        EvalResult(
            "text-classification",
            "custom",
            "The trainer's own data",
            metric,
            value,
            dataset_split="validation",
        )
        for metric, value in metrics.items()
    ]
    metadata = ModelCardData(
        library_name="transformers",
        pipeline_tag="text-classification",
        tags=[config.model_type, "bimpm-hf", "sentence-pair", "custom_code"],
        model_name=name,
        eval_results=results,
    )
    sources = config.sources or []
    return TEMPLATE.format(
        metadata=metadata.to_yaml(),
        title=as_text(name),
        architecture=type(config).__name__.removesuffix("Config"),
        purpose=PURPOSES[task],
        location=repository or "path/to/this/folder",
        labels=bullets([f"{index}: {label}" for index, label in enumerate(config.output_names)]),
        results=bullets([f"{metric}: {value:.4g}" for metric, value in metrics.items()]),
        settings=bullets([f"{setting}: {value}" for setting, value in settings.items()]),
        sources=bullets(sources),
        terms=STARTER_TERMS if STARTER_SOURCE in sources else "",
    )


def bullets(lines: list[str]) -> str:
    return "\n".join(f"- {as_text(line)}" for line in lines)


def as_text(text: str) -> str:
    """Markdown that shows `text` as it is: no tag, link, image or line break."""
    special = re.escape("".join(set(string.punctuation) - set(".,:-/_'")))
    escaped = re.sub(
        rf"[{special}]|(?<=:)/|(?<=www)\.|(?<!\w)_|_(?!\w)|^-", lambda m: f"&#{ord(m[0])};", text
    )
    return " ".join(escaped.split())
