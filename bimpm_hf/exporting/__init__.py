"""Export to ONNX: the one PyTorch model, traced."""

from .folder import export

__all__ = ["export"]
