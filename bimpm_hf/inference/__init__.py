"""Scoring, ranking, explaining and exporting."""
