"""Running requests to a server side by side."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

Q = TypeVar("Q")
T = TypeVar("T")


def concurrently(send: Callable[[Q, threading.Event], T], requests: Sequence[Q], limit: int) -> list[T]:
    """The answers in order. Nothing is in flight once this returns. The first error sets the event, and is raised."""
    answers: dict[int, T] = {}
    errors: list[BaseException] = []
    waiting = iter(range(len(requests)))
    stop = threading.Event()

    def work() -> None:
        try:
            while not stop.is_set() and (index := next(waiting, None)) is not None:
                answers[index] = send(requests[index], stop)
        except BaseException as error:
            errors.append(error)
            stop.set()

    # An executor's threads would keep the process alive after Ctrl-C until the server had answered.
    workers = [threading.Thread(target=work, daemon=True) for _ in requests[:limit]]
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    finally:
        stop.set()
    if errors:
        raise errors[0]
    return [answers[index] for index in range(len(requests))]
