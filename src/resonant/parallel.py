"""One function over many items, on this machine's cores or on a Dask cluster."""

import signal
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from resonant.messages import whole_number

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], Any]  # told how many are done, and of how many
Outcomes = Generator[tuple[int, Any], None, None]

CONNECT_SECONDS = 10
IDLE_SECONDS = 20  # after which a worker leaves, so that none outlives a parent that was killed
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


def run_all(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> list[Result]:
    """``[function(item) for item in items]``, on `jobs` processes (default: all cores) or a scheduler's workers.

    Items start in their order, so put the longest first. Each must carry its own seed.
    """
    items = list(items)
    results: dict[int, Result] = {}
    if progress:
        progress(0, len(items))
    with closing(as_finished(function, items, jobs=jobs, scheduler=scheduler)) as outcomes:
        for index, outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
            results[index] = outcome
            if progress:
                progress(len(results), len(items))
    return [results[index] for index in range(len(items))]


def as_finished(
    function: Callable[[Item], Any], items: Sequence[Item], *, jobs: int | None = None, scheduler: str | None = None
) -> Outcomes:
    """Each item's index with its result, or with the exception that it raised. Closing this stops the work."""
    workers = count_workers(jobs, scheduler)
    if scheduler is not None:
        return _on_cluster(function, items, scheduler)
    return _here(function, items) if workers == 1 else _in_processes(function, items, workers)


def count_workers(jobs: int | None, scheduler: str | None) -> int:
    """How many processes to use on this machine."""
    from loky import cpu_count

    if jobs is not None and scheduler is not None:
        raise ValueError("give jobs or a scheduler, not both: a cluster runs as many at once as it has workers")
    return cpu_count() if jobs is None else whole_number("jobs", jobs, least=1)


@contextmanager
def standing_pool(jobs: int | None, scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    """Workers that stay for many small batches, and how many there are."""
    workers = count_workers(jobs, scheduler)
    if scheduler is not None:
        with _connect(scheduler) as client:
            yield client.get_executor(pure=False), max(sum(client.nthreads().values()), 1)
        return
    pool = _processes(workers)
    try:
        yield pool, workers
    finally:
        pool.shutdown(kill_workers=True)


def _here(function: Callable[[Item], Any], items: Sequence[Item]) -> Outcomes:
    for index, item in enumerate(items):
        try:
            outcome = function(item)
        except Exception as error:
            outcome = error
        yield index, outcome


def _in_processes(function: Callable[[Item], Any], items: Sequence[Item], workers: int) -> Outcomes:
    # A process that dies breaks its whole pool. With a pool for each, it takes only its own item with it.
    idle: list[Any] = []
    running: dict[Future, tuple[int, Any]] = {}
    started = 0
    try:
        while running or started < len(items):
            while len(running) < workers and started < len(items):
                if not idle:
                    idle.append(_processes(1))
                pool = idle.pop()
                running[pool.submit(function, items[started])] = started, pool
                started += 1
            future = wait(running, return_when=FIRST_COMPLETED).done.pop()
            index, pool = running.pop(future)
            error = future.exception()
            if isinstance(error, BrokenExecutor | SystemExit):
                pool.shutdown(kill_workers=True)
                yield index, RuntimeError(f"its worker process ended: {' '.join(str(error).split())}")
            else:
                idle.append(pool)
                yield index, error or future.result()
    finally:
        for pool in idle:
            pool.shutdown(wait=False)  # they wind down while the caller goes on
        for _, pool in running.values():
            pool.shutdown(kill_workers=True)


def _processes(workers: int) -> Any:
    # Loky, unlike the standard pool, needs no __main__ guard in the user's script and can send what is defined there.
    from loky import ProcessPoolExecutor

    return ProcessPoolExecutor(workers, timeout=IDLE_SECONDS, initializer=_deafen, env=ONE_THREAD)


def _deafen() -> None:
    """Ctrl-C reaches every process of a terminal; leave it to the parent, which ends the workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError(
            "a scheduler needs Dask: install Resonant's cluster extra, with pip install '.[cluster]' in its folder"
        ) from None
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"no Dask scheduler answers at {scheduler} ({error}); check its address and port") from None


def _on_cluster(function: Callable[[Item], Any], items: Sequence[Item], scheduler: str) -> Outcomes:
    with _connect(scheduler) as client:
        from distributed import as_completed

        futures = {client.submit(function, item, pure=False): index for index, item in enumerate(items)}
        for future in as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = error
            yield futures[future], outcome
