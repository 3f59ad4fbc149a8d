"""`Trainer`, fed whole batches, evaluating on the fast path, and safe to interrupt."""

import logging
import time
from collections.abc import Callable
from datetime import timedelta
from operator import itemgetter
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from tqdm.auto import tqdm
from transformers import EarlyStoppingCallback, PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from ..errors import InputError
from ..evaluation.metrics import NDCG
from ..runtime.torch_engine import pick_device
from .batches import Batches, Redrawn
from .losses import batch_loss
from .muon import Muon
from .presets import Recipe

logger = logging.getLogger(__name__)

PATIENCE = 3  # epochs without a better model
SECONDS_BETWEEN_CHECKPOINTS = 300
ENCODER_RATE = 0.01  # of the learning rate; at the whole of it, an unfrozen encoder forgets what it knew
# The first of these that the task has picks the best epoch. Always saying no wins only the last two.
CHOSEN_BY = ("map", NDCG, "mrr", "average_precision", "roc_auc", "pearson", "f1", "accuracy", "mse")


class OneDeviceArguments(TrainingArguments):
    @property
    def n_gpu(self) -> int:
        """A process gets whole batches, which `DataParallel` cannot share out. More GPUs need `torchrun`."""
        return min(super().n_gpu, 1)


def is_first_process(device: str | None) -> bool:
    """Joins the other processes of a launcher, if there is one."""
    chosen = pick_device(device)
    if chosen.index:
        raise InputError(
            f"Training takes the first device; pick {chosen} with CUDA_VISIBLE_DEVICES={chosen.index}."
        )
    # The others wait while the first asks the teacher.
    return PartialState(cpu=chosen.type == "cpu", timeout=timedelta(days=1)).is_main_process


def training_arguments(folder: Path, recipe: Recipe, seed: int, device: str | None) -> TrainingArguments:
    return OneDeviceArguments(
        output_dir=str(folder),
        num_train_epochs=recipe.epochs,
        learning_rate=recipe.learning_rate,
        lr_scheduler_type=recipe.schedule,
        max_grad_norm=5,
        seed=seed,
        per_device_train_batch_size=1,  # an item is a batch, and they come shuffled
        train_sampling_strategy="sequential",
        remove_unused_columns=False,
        eval_strategy="epoch",
        save_strategy="epoch",
        save_total_limit=2,
        load_best_model_at_end=True,
        metric_for_best_model="quality",
        use_cpu=pick_device(device).type == "cpu",  # without it, CPU processes would each train alone
        ddp_find_unused_parameters=False,
        ddp_broadcast_buffers=False,
        restore_callback_states_from_checkpoint=True,
        logging_strategy="no",
        disable_tqdm=True,
        report_to=[],
    )


def quality(metrics: dict[str, float]) -> float:
    """The higher, the better the model."""
    decides = next(name for name in CHOSEN_BY if name in metrics)
    # A search must also know when to give no answer.
    return -metrics[decides] if decides == "mse" else metrics[decides] + metrics.get("no_match_roc_auc", 0)


def summary(metrics: dict[str, float]) -> str:
    shown = ("first_hit", *CHOSEN_BY, "no_match_roc_auc")
    return ", ".join(f"{name} {metrics[name]:.4f}" for name in shown if name in metrics)


def gentle_on_encoder(model: Any, rate: float) -> torch.optim.Optimizer:
    pretrained = list(model.backbone.words.parameters())
    known = set(pretrained)
    others = [weight for weight in model.parameters() if weight not in known]
    groups: list[dict[str, Any]] = [{"params": others}, {"params": pretrained, "lr": rate * ENCODER_RATE}]
    return torch.optim.Adam(groups, rate)


class PairTrainer(Trainer):
    """`validate` gives the validation metrics of the model as it is."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        args: TrainingArguments,
        batches: Batches | Redrawn,
        validate: Callable[[], dict[str, float]],
        muon: bool,
    ) -> None:
        self.validate, self.model_config = validate, model.config
        # A decaying rate makes the last epochs the best, however flat the ones before.
        stopping = [EarlyStoppingCallback(PATIENCE)] if args.lr_scheduler_type == "constant" else []
        super().__init__(
            model,
            args,
            data_collator=itemgetter(0),
            train_dataset=batches,
            eval_dataset=[],
            processing_class=tokenizer,
            callbacks=[*stopping, Epochs(batches)],
        )
        self.remove_callback(PrinterCallback)
        if muon:
            self.optimizer = Muon(model, args.learning_rate)  # now that the model is on its device
        elif not getattr(model.config, "freeze_encoder", True):
            self.optimizer = gentle_on_encoder(model, args.learning_rate)

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
        loss = batch_loss(model(inputs["input_ids"]).logits, inputs, self.model_config)
        if not loss.isfinite():
            raise InputError(
                f"The loss became NaN or infinite at step {self.state.global_step + 1}, so training "
                "stopped; lower `learning_rate=`, or look for extreme labels."
            )
        return loss

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        metrics = self.validate()
        logs = {f"eval_{name}": value for name, value in (metrics | {"quality": quality(metrics)}).items()}
        self.log(logs)
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, logs)
        return logs

    def floating_point_ops(self, inputs: Any) -> int:
        return 0  # the estimate is a transformer's, and counts the parameters at every step


class Epochs(TrainerCallback):
    """Shuffles, shows progress on standard error, and saves during long epochs."""

    def __init__(self, batches: Batches | Redrawn) -> None:
        self.batches = batches

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        hidden = None if state.is_world_process_zero else True
        self.bar = tqdm(
            total=state.max_steps, initial=state.global_step, unit="step", desc="Training", disable=hidden
        )
        self.saved = time.monotonic()
        if state.best_global_step:  # a resumed run may have been moved
            state.best_model_checkpoint = str(Path(args.output_dir, f"checkpoint-{state.best_global_step}"))

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.batches.shuffle(int(state.epoch or 0))
        self.began, self.began_at_epoch = time.monotonic(), state.epoch or 0

    def on_epoch_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        pairs = (state.epoch - self.began_at_epoch) * self.batches.pairs
        self.pairs_per_second = pairs / (time.monotonic() - self.began)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar.update()
        if args.world_size > 1:  # clocks differ, and all ranks must agree
            control.should_save |= state.global_step % 2000 == 0
        else:
            control.should_save |= time.monotonic() - self.saved > SECONDS_BETWEEN_CHECKPOINTS

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.saved = time.monotonic()

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: Any = None, **kwargs: Any) -> None:
        if control.should_training_stop and state.global_step < state.max_steps:
            control.should_save = False  # a run resumed from here would train on past its early stop
        if state.is_world_process_zero:
            self.bar.clear()
            shown = summary({name.removeprefix("eval_"): value for name, value in metrics.items()})
            speed = f"{self.pairs_per_second:,.0f} pairs/s"
            logger.info("Epoch %d of %d, at %s: %s", round(state.epoch), state.num_train_epochs, speed, shown)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar.close()
