"""Counts the updates of all workers against --max-steps."""


class Budget:
    """An asynchronous worker books each step in advance, so that it knows to stop before its loop goes round."""

    def __init__(self, limit: int | None) -> None:
        self._left = float("inf") if limit is None else limit
        self._booked = {0}  # however late the chief starts, it gets a step and so reaches its ending
        self._refused = False

    @property
    def spent(self) -> bool:
        return self._left <= 0

    @property
    def closing(self) -> bool:
        return self.spent or self._refused

    def spend(self) -> None:
        self._left -= 1

    def book(self, worker: int) -> bool:
        self.cancel(worker)
        if self._left <= len(self._booked):
            self._refused = True
            return False
        self._booked.add(worker)
        return True

    def cancel(self, worker: int) -> None:
        self._booked.discard(worker)
