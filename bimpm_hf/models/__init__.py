"""The models. These files are copied beside every checkpoint, so they import only torch, transformers
(with what it brings), tokenizers and each other."""
