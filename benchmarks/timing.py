"""Timing contenders side by side."""

import time
from collections.abc import Callable

Job = tuple[Callable[[], object], int]  # what to run, and how many pairs that is


def race(jobs: dict[str, Job], rounds: int = 2) -> dict[str, float]:
    """Pairs a second. The contenders take turns, and each one's best round counts."""
    best = dict.fromkeys(jobs, 0.0)
    for _ in range(rounds):
        for name, (run, pairs) in jobs.items():
            start = time.perf_counter()
            run()
            best[name] = max(best[name], pairs / (time.perf_counter() - start))
    return best
