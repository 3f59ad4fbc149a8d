"""From text to scores. Only what runs a PyTorch model imports torch."""
