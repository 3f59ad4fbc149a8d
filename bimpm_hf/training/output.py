"""The output folder: checkpoints while a run lasts, then a whole model."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from datasets import Dataset

from ..errors import InputError
from ..files import move_model, require_empty, staged
from ..runtime.checkpoints import CARD_FILE, RUN_FILE
from .options import TrainOptions


class Output:
    def __init__(self, folder: str | Path, resume: bool) -> None:
        self.folder = Path(folder).expanduser()
        self.run_file = self.folder / RUN_FILE
        self.checkpoints = self.run_file.parent
        unfinished = self.run_file.is_file() and not (self.folder / "config.json").exists()
        if unfinished and not resume:
            raise InputError(
                f"The output {folder} holds an interrupted run; add --resume to go on, or choose another."
            )
        if not unfinished:
            require_empty(self.folder)

    @contextmanager
    def running(self, options: TrainOptions, pairs: Dataset, writes: bool) -> Iterator[None]:
        """If the run fails with nothing to resume from, the folder is left free for another try."""
        if writes:
            self.begin(options, pairs)
        try:
            yield
        except BaseException:
            if writes and not (self.last_checkpoint() or any(self.checkpoints.glob("teacher-*"))):
                shutil.rmtree(self.checkpoints, ignore_errors=True)
            raise

    def begin(self, options: TrainOptions, pairs: Dataset) -> None:
        """Note what run this is, or check that it is the one being resumed."""
        deciding = vars(replace(options, resume=False, device=None, push_to_hub=None, public=False))
        run = {name: str(value) for name, value in deciding.items()} | {"data": fingerprint(pairs)}
        if not self.last_checkpoint():  # a teacher's scores are filed by their pairs, and suit any run
            with staged(self.run_file) as unfinished:
                unfinished.write_text(json.dumps(run))
        for name, before in json.loads(self.run_file.read_bytes()).items():
            if run.get(name) != before:
                raise InputError(
                    f"The interrupted run had other {name} ({before:.60}); repeat its command with --resume, "
                    "or choose another --output."
                )

    def last_checkpoint(self) -> str | None:
        """The newest whole one. `Trainer` writes its state last, so a kill leaves that missing or cut off."""
        for path in sorted(
            self.checkpoints.glob("checkpoint-*"), key=lambda path: -int(path.name.partition("-")[2])
        ):
            try:
                json.loads((path / "trainer_state.json").read_bytes())
            except (FileNotFoundError, ValueError):
                continue
            return str(path)
        return None

    def finish(self, model: Any, tokenizer: Any, card: str) -> list[str]:
        """Returns the names of the model's files."""
        final = self.checkpoints / "final"
        model.save_pretrained(final)
        tokenizer.save_pretrained(final)
        (final / CARD_FILE).write_text(card, encoding="utf-8")
        for weights in final.glob("*.safetensors"):  # the library leaves them readable by their owner alone
            shutil.copymode(final / CARD_FILE, weights)
        names = move_model(final, self.folder)
        shutil.rmtree(self.checkpoints)
        return names


def fingerprint(pairs: Dataset) -> str:
    digest = hashlib.sha256()
    for rows in pairs.iter(10_000):
        digest.update(json.dumps(rows).encode())
    return digest.hexdigest()[:16]
