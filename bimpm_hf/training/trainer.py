"""`Trainer`, fed whole batches, evaluating on the fast path, and safe to interrupt."""

import json
import logging
import time
from collections.abc import Callable
from operator import itemgetter
from pathlib import Path
from typing import Any

import torch
from tqdm.auto import tqdm
from transformers import EarlyStoppingCallback, PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from ..errors import InputError
from .batches import Batches
from .losses import batch_loss

logger = logging.getLogger(__name__)

PATIENCE = 3  # epochs without a better model
SECONDS_BETWEEN_CHECKPOINTS = 300


class PairTrainer(Trainer):
    """`validate` gives the validation metrics; the first of them picks the best epoch."""

    def __init__(
        self, model: Any, tokenizer: Any, args: TrainingArguments, batches: Batches, validate: Callable[[], dict[str, float]]
    ) -> None:
        self.validate = validate
        # A decaying rate makes the last epochs the best, however flat the ones before.
        stopping = [EarlyStoppingCallback(PATIENCE)] if args.lr_scheduler_type == "constant" else []
        super().__init__(
            model,
            args,
            data_collator=itemgetter(0),
            train_dataset=batches,
            eval_dataset=[],
            processing_class=tokenizer,
            callbacks=[Epochs(batches), *stopping],
        )
        self.remove_callback(PrinterCallback)

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
        loss = batch_loss(model(inputs["input_ids"]).logits, inputs, self.model.config)
        if not loss.isfinite():
            raise InputError(
                f"The loss became {loss.item()} (NaN or infinite) at step {self.state.global_step + 1}, so training "
                "stopped; lower --learning-rate, or look for extreme labels."
            )
        return loss

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        metrics = self.validate()
        logs = {f"eval_{name}": value for name, value in metrics.items()}
        self.log(logs)
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, logs)
        return logs

    def floating_point_ops(self, inputs: Any) -> int:
        return 0  # the estimate is a transformer's, and counts the parameters at every step


class Epochs(TrainerCallback):
    """Shuffles, shows progress on standard error, and saves during long epochs."""

    def __init__(self, batches: Batches) -> None:
        self.batches = batches

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        hidden = None if state.is_world_process_zero else True
        self.bar = tqdm(total=state.max_steps, initial=state.global_step, unit="step", desc="Training", disable=hidden)
        self.saved = time.monotonic()

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.batches.shuffle(int(state.epoch or 0))

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar.update()
        if args.world_size > 1:  # clocks differ, and all ranks must agree
            control.should_save |= state.global_step % 2000 == 0
        else:
            control.should_save |= time.monotonic() - self.saved > SECONDS_BETWEEN_CHECKPOINTS

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.saved = time.monotonic()

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: Any = None, **kwargs: Any) -> None:
        if state.is_world_process_zero:
            self.bar.clear()
            shown = ", ".join(f"{name.removeprefix('eval_')} {value:.4g}" for name, value in metrics.items() if name != "epoch")
            logger.info("Epoch %d of %d: %s", round(state.epoch), state.num_train_epochs, shown)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar.close()


def last_checkpoint(folder: Path) -> str | None:
    """The newest whole one. `Trainer` writes its state last, so a kill leaves that missing or cut off."""
    for checkpoint in sorted(folder.glob("checkpoint-*"), key=lambda path: -int(path.name.partition("-")[2])):
        try:
            json.loads((checkpoint / "trainer_state.json").read_bytes())
        except (FileNotFoundError, ValueError):
            continue
        return str(checkpoint)
    return None
