"""Pair files and word vectors."""
