"""Rows to labelled pairs: the splits of a source, its columns and its labels."""
