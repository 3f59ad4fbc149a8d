"""Timing contenders side by side."""

import time
from collections.abc import Callable
from functools import partial

import torch

Job = tuple[Callable[[], object], int]  # what to run, and how many pairs that is
Round = Callable[[int], float]  # does the work of the round with that number, and says how many items it had
Rates = dict[tuple[str, int], float]  # items a second, by contender and number of threads


def race_on_threads(jobs: dict[tuple[str, int], Round], rounds: int = 2) -> Rates:
    """The contenders take turns, and each one's best round counts."""
    best = dict.fromkeys(jobs, 0.0)
    for number in range(rounds):
        for (name, threads), job in jobs.items():
            torch.set_num_threads(threads)
            start = time.perf_counter()
            items = job(number)
            best[name, threads] = max(best[name, threads], items / (time.perf_counter() - start))
    return best


def race(jobs: dict[str, Job], rounds: int = 2) -> dict[str, float]:
    """Pairs a second, for jobs that are the same in each round, on the threads that torch has now."""

    def run(job: Job, number: int) -> int:
        job[0]()
        return job[1]

    rounds_of = {(name, torch.get_num_threads()): partial(run, job) for name, job in jobs.items()}
    return {name: rate for (name, _), rate in race_on_threads(rounds_of, rounds).items()}
