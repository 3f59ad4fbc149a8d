"""Keeping the libraries' own progress bars and notices out of our output, and their settings as they were."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

LIBRARIES = ("accelerate", "datasets", "huggingface_hub", "sentence_transformers", "transformers")


@contextmanager
def quiet_hub() -> Iterator[None]:
    from huggingface_hub import utils

    with ExitStack() as restore:
        if not utils.are_progress_bars_disabled():
            utils.disable_progress_bars()
            restore.callback(utils.enable_progress_bars)
        for logger in map(logging.getLogger, LIBRARIES):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Also quiets transformers, and so imports it."""
    from transformers.utils.logging import set_tqdm_hook

    previous = set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        with quiet_hub():
            yield
    finally:
        set_tqdm_hook(previous)
