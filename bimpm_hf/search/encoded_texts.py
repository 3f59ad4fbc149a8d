"""What an encoder made of some texts, kept in a temporary file so that it reads each only once."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..runtime.encoded import COLUMNS, EncodedArrays
from ..runtime.scoring import Scorer
from ..runtime.sentences import Tally, ranges

DISK_SHARE = 0.5  # of the free space; texts beyond it are read again when needed


class EncodedTexts:
    """The texts of one side of a pair. A piece is one record of the file."""

    def __init__(self, scorer: Scorer, side: Sequence[int]) -> None:
        self.scorer, self.side = scorer, side
        self.file = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.room = DISK_SHARE * shutil.disk_usage(tempfile.gettempdir()).free
        self.kept: dict[str, list[int]] = {}  # each text's first record, and its number of them
        self.count = 0
        self.lock, self.writer = threading.Lock(), os.getpid()  # a forked process shares the file

    def get(self, texts: list[str], tally: Tally | None = None) -> EncodedArrays:
        """For distinct `texts`, in their order."""
        is_new = np.array([text not in self.kept for text in texts])
        old, new = ([texts[at] for at in np.flatnonzero(chosen)] for chosen in (~is_new, is_new))
        if not (old and new):
            return self.read(old) if old else self.encode(new, tally)
        both = EncodedArrays.join([self.read(old), self.encode(new, tally)])
        return both.select(is_new.argsort(kind="stable").argsort())

    def encode(self, texts: list[str], tally: Tally | None) -> EncodedArrays:
        engine: Any = self.scorer.engine
        arrays = engine.to_arrays(self.scorer.encode(texts, tally, self.side)[0])
        self.record = np.dtype([(name, each.dtype, each.shape[1:]) for name, each in arrays.columns.items()])
        records = np.rec.fromarrays(list(arrays.columns.values()), self.record)
        with self.lock:
            if os.getpid() == self.writer and (self.count + len(records)) * records.itemsize <= self.room:
                self.file.truncate(self.count * records.itemsize)  # drops what an interruption left
                self.file.write(records.view(np.uint8).data)
                self.file.flush()
                spans = np.stack([self.count + arrays.starts, arrays.lengths], axis=1)
                self.count += len(records)
                self.kept |= zip(texts, spans.tolist(), strict=True)
        return arrays

    def read(self, texts: list[str]) -> EncodedArrays:
        starts, lengths = np.array([self.kept[text] for text in texts]).T.copy()
        rows = ranges(starts, lengths)
        with self.lock:
            records = np.asarray(np.memmap(self.file, self.record, "r", shape=self.count))
            return EncodedArrays({name: records[name][rows] for name in COLUMNS}, lengths)
