"""The output folder: checkpoints while a run lasts, then a whole model."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..errors import InputError
from ..files import move_model, require_empty, staged, writing
from ..runtime.checkpoints import CARD_FILE, RUN_FILE


class Output:
    def __init__(self, folder: str | Path, resume: bool) -> None:
        self.folder, self.resume = Path(folder).expanduser(), resume
        self.run_file = self.folder / RUN_FILE
        self.checkpoints = self.run_file.parent
        self.check()

    def check(self) -> None:
        if not self.run_file.is_file() or (self.folder / "config.json").exists():
            require_empty(self.folder)
        elif not self.resume:
            raise InputError(
                f"The output {self.folder} holds an unfinished run; if that was interrupted, add "
                "`resume=True` to go on, or else choose another output."
            )

    @contextmanager
    def running(self, run: dict[str, str]) -> Iterator[None]:
        """`run` is all that decides the result. A failure with nothing to resume leaves the folder free."""
        with writing(self.folder), self.locked():
            self.check()  # another run may have begun, or ended, since the first check
            if not self.last_checkpoint():  # a teacher's scores are filed by their pairs, and suit any run
                with staged(self.run_file) as unfinished:
                    unfinished.write_text(json.dumps(run))
            for name, before in json.loads(self.run_file.read_bytes()).items():
                if run.get(name) != before:
                    raise InputError(
                        f"The interrupted run had other {name} ({before:.60}); repeat its options with "
                        "`resume=True`, or choose another output."
                    )
            try:
                yield
            except BaseException:
                computed = [*self.checkpoints.glob("teacher-*"), *self.checkpoints.glob("states-*")]
                if not (self.last_checkpoint() or computed):
                    shutil.rmtree(self.checkpoints, ignore_errors=True)
                raise

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock of a killed run, and `require_empty` overlooks a file of this name."""
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / ".lock.partial"
        try:
            lock = FileLock(path).acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another run is writing to {self.folder}; choose another output.") from None
        try:
            with lock:
                yield
        finally:
            with suppress(OSError):
                path.unlink()

    def last_checkpoint(self) -> str | None:
        """The newest whole one. `Trainer` writes its state last, so a kill leaves that missing or cut off."""
        for path in sorted(
            self.checkpoints.glob("checkpoint-*"), key=lambda path: -int(path.name.partition("-")[2])
        ):
            with suppress(FileNotFoundError, ValueError):
                json.loads((path / "trainer_state.json").read_bytes())
                return str(path)
        return None

    def finish(self, model: Any, tokenizer: Any, card: str) -> list[str]:
        """Returns the names of the model's files."""
        final = self.checkpoints / "final"
        model.save_pretrained(final)
        tokenizer.save_pretrained(final)
        (final / CARD_FILE).write_text(card, encoding="utf-8")
        names = move_model(final, self.folder)
        shutil.rmtree(self.checkpoints)
        return names
