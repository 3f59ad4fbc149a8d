"""Opening an export's graphs in ONNX Runtime."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .checkpoints import ONNX_FILE, undamaged

ONNX_EXTRA = "ONNX needs the extra `onnx`; install it with: pip install '.[onnx]' in the project's folder."
CHECKSUM = "weights_checksum"  # in a stage's metadata: that of the file that has its weights

Arrays = dict[str, np.ndarray]


class Graph:
    """A function of named arrays. It takes those that it needs."""

    def __init__(self, path: Path, threads: int = 1, weights: bytes | None = None) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise InputError(ONNX_EXTRA) from error
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False  # it is planned anew for each shape, and ours seldom come again
        if weights is not None:
            options.add_external_initializers_from_files_in_memory([ONNX_FILE], [weights], [len(weights)])
        with undamaged(path):
            self.session: Any = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.inputs = [each.name for each in self.session.get_inputs()]
        self.outputs = [each.name for each in self.session.get_outputs()]

    def __call__(self, given: Mapping[str, np.ndarray]) -> Arrays:
        results = self.session.run(self.outputs, {name: given[name] for name in self.inputs})
        return dict(zip(self.outputs, results, strict=True))

    def empty_outputs(self, rows: int) -> Arrays:
        return {
            each.name: np.empty((rows, *each.shape[1:]), np.float32) for each in self.session.get_outputs()
        }


def stage_file(stage: str) -> str:
    return f"model_{stage}.onnx"


def checksum(weights: bytes) -> str:
    return str(zlib.crc32(weights))


def open_stages(folder: Path, threads: dict[str, int]) -> dict[str, Graph]:
    """The stages that `threads` names. Their weights are those in the whole model's file."""
    weights = (folder / ONNX_FILE).read_bytes()
    found = checksum(weights).encode()
    for stage in threads:
        with undamaged(folder / stage_file(stage)) as path:
            if found not in path.read_bytes():
                raise InputError(
                    f"{folder / ONNX_FILE} does not go with {path.name}, so one is damaged or changed; "
                    "copy or download the export again."
                )
    return {stage: Graph(folder / stage_file(stage), count, weights) for stage, count in threads.items()}
