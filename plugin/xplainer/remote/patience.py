"""Gives up on a store that does not answer, whose library would go on trying for long."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from xplainer.errors import Error

_Answer = TypeVar("_Answer")

_LEAST_SECONDS = 1.0


class Patience:
    """Waits twice as long as the last answer on a subject took, so a slow store is still heard."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._seconds: dict[str, float] = {}
        self._overdue: Future[Any] | None = None

    def ask(self, subject: str, question: Callable[[], _Answer]) -> _Answer:
        """Raises `Error` if the answer is late, and at once while an earlier one still is."""
        if self._overdue is None or self._overdue.done():
            answer: Future[_Answer] = Future()
            seconds = max(_LEAST_SECONDS, 2 * self._seconds.get(subject, 0))
            # A pool's thread would hold up the end of the process.
            threading.Thread(
                target=self._run, args=(subject, question, answer), daemon=True
            ).start()
            if wait([answer], seconds).done:
                return answer.result()
            self._overdue = answer
        raise Error(f"{self._address}: the store does not answer")

    def _run(self, subject: str, question: Callable[[], _Answer], answer: Future[_Answer]) -> None:
        start = time.monotonic()
        try:
            result = question()
        except Exception as error:
            answer.set_exception(error)
        else:
            self._seconds[subject] = time.monotonic() - start
            answer.set_result(result)
