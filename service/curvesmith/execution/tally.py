"""Counters that all the processes of an instance share."""

import mmap
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager


class Tally:
    """A table in shared memory, made before the fork: a column for each counter, a row for each process.

    A process writes to its own row only. So there is no lock for a killed process to die holding,
    and what it had counted as under way can be cleared.
    """

    def __init__(self, counters: Iterable[Hashable], processes: int) -> None:
        self._columns = {counter: column for column, counter in enumerate(counters)}
        self._width = len(self._columns)
        self._cells = memoryview(mmap.mmap(-1, 8 * self._width * processes)).cast("q")
        self._own_start = 0

    def take_row(self, row: int) -> None:
        self._own_start = row * self._width

    def clear_row(self, row: int) -> None:
        for cell in range(row * self._width, (row + 1) * self._width):
            self._cells[cell] = 0

    def add(self, counter: Hashable, amount: int = 1) -> None:
        self._cells[self._own_start + self._columns[counter]] += amount

    def total(self, counter: Hashable) -> int:
        return sum(self._cells[self._columns[counter] :: self._width])

    @contextmanager
    def holding(self, counter: Hashable, amount: int = 1) -> Iterator[None]:
        self.add(counter, amount)
        try:
            yield
        finally:
            self.add(counter, -amount)
