"""Bytes to rows and back: opening a file, each format, and the header."""
