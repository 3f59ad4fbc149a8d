"""The training stage of a run: from a starting model to the weights of its best epoch."""

import logging
from copy import deepcopy
from typing import Any

import numpy as np

from ..pairs.pairs import Pairs
from ..runtime.checkpoints import has_encoder
from ..runtime.torch_engine import scorer_of
from .batches import Batches, Redrawn
from .options import TrainOptions
from .output import Output
from .presets import Recipe
from .splits import Splits
from .trainer import PairTrainer, quality, summary, training_arguments
from .vocabulary import count_words

logger = logging.getLogger(__name__)


def fit(
    model: Any,
    tokenizer: Any,
    splits: Splits,
    targets: np.ndarray | None,
    recipe: Recipe,
    chosen: TrainOptions,
    out: Output,
    knows_task: bool,
) -> dict[str, Any]:
    """A model that `knows_task` competes as epoch 0. Returns the settings used."""

    def validate() -> dict[str, float]:
        return splits.measure(scorer_of(model, tokenizer).logits(splits.validation))

    def read(pairs: Pairs, warn: bool = True) -> Batches:
        groups = pairs.groups if recipe.listwise else None
        columns = {"labels": pairs.labels, "group": groups, "teacher": targets}
        return Batches.read(tokenizer, pairs, columns, recipe.batch_size, model.config, chosen.seed, warn)

    batches: Batches | Redrawn = read(splits.train)
    if miner := splits.miner:
        batches = Redrawn(lambda epoch: read(miner.draw([chosen.seed, epoch]), warn=False))
    args = training_arguments(out.checkpoints, recipe, chosen.seed, chosen.device)
    model.to(args.device)
    if knows_task:
        at_first, first_weights = validate(), deepcopy(model.state_dict())
        logger.info("Before training: %s", summary(at_first))
    if chosen.from_model and not has_encoder(model.config):  # only now, as it moves the scores
        count_words(model.backbone.words, tokenizer, splits.train.texts + splits.train.text_pairs)

    trainer = PairTrainer(model, tokenizer, args, batches, validate, recipe.muon)
    trainer.train(resume_from_checkpoint=out.last_checkpoint())
    trainer.accelerator.wait_for_everyone()  # the checkpoints are about to be removed
    state: Any = trainer.state
    best_epoch = round(state.best_global_step * state.epoch / state.global_step)
    if knows_task and quality(at_first) > state.best_metric:
        logger.warning(
            "No epoch did better on validation than the starting model, so its weights are kept. "
            "More pairs or a lower `learning_rate=` may help."
        )
        model.load_state_dict(first_weights)
        best_epoch = 0
    return {
        "preset": chosen.preset if isinstance(chosen.preset, str) else "custom",
        "training pairs": len(splits.train),
        "validation pairs": len(splits.validation),
        "epochs": round(state.epoch),
        "best epoch": best_epoch,
        "optimizer": "Muon and Adam" if recipe.muon else "Adam",
        "learning rate": recipe.learning_rate,
        "batch size": recipe.batch_size * args.world_size,
        "seed": chosen.seed,
    }
