"""Sharing work among the cores. Our products are small, so each thread runs a whole task alone."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice

this_thread = threading.local()
changing_torch = threading.Lock()


def thread_count() -> int:
    """As torch counts, since ONNX Runtime heeds neither `OMP_NUM_THREADS` nor the process's affinity."""
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    if (asked := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]).isdecimal() and int(asked):
        return int(asked)
    return os.process_cpu_count() or 1


def in_parallel[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, which takes only a few items ahead. A task may call it too."""
    first = list(islice(items := iter(items), 2))
    return (on_workers if len(first) > 1 else map)(function, chain(first, items))


def on_workers[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `in_parallel`, even for one item: on a worker, torch does not wake its own threads."""
    if pool := getattr(this_thread, "pool", None):
        yield from with_help(pool, function, list(items))
        return
    if (count := thread_count()) == 1:
        yield from map(function, items)
        return
    pool, waiting = pool_of(count, os.getpid()), deque[Future[Result]]()
    try:
        for item in items:
            waiting.append(submit(pool, function, item))
            if len(waiting) > count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for task in waiting:
            task.cancel()


def with_help[Item, Result](
    pool: ThreadPoolExecutor, function: Callable[[Item], Result], items: list[Item]
) -> list[Result]:
    """A worker does whatever no other has begun, so it never waits for a free one."""
    if len(items) < 2:
        return list(map(function, items))
    tasks = [submit(pool, function, item) for item in items]
    own = {at: function(item) for at, item in enumerate(items) if tasks[at].cancel()}
    return [own[at] if at in own else task.result() for at, task in enumerate(tasks)]


def submit[Item, Result](
    pool: ThreadPoolExecutor, function: Callable[[Item], Result], item: Item
) -> Future[Result]:
    try:
        return pool.submit(as_worker, pool, function, item)
    except RuntimeError:  # pools close when the main thread ends, though a server's thread may go on
        (done := Future[Result]()).set_result(function(item))
        return done


@cache
def pool_of(count: int, process: int) -> ThreadPoolExecutor:
    """A forked `process` has none of its parent's threads."""
    return ThreadPoolExecutor(count, "bimpm")


def as_worker[Item, Result](
    pool: ThreadPoolExecutor, function: Callable[[Item], Result], item: Item
) -> Result:
    this_thread.pool = pool
    if (torch := sys.modules.get("torch")) and not hasattr(this_thread, "is_alone"):
        # Each thread has its own count, but setting it sets that of future threads too. Another undoes that.
        with changing_torch:
            other = threading.Thread(target=torch.set_num_threads, args=[torch.get_num_threads()])
            torch.set_num_threads(1)
            other.start()
            other.join()
        this_thread.is_alone = True
    return function(item)
