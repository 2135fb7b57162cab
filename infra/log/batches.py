"""Reading the log a batch at a time, with the next one on its way while this one is used."""

from concurrent.futures import Future, ThreadPoolExecutor

from infra.log.recorder import Recorder
from infra.log.row import Row

RowsUpto = tuple[int, list[Row]]


class BatchReader:
    def __init__(self, recorder: Recorder, names: tuple[str, ...]) -> None:
        self._recorder = recorder
        self._names = names
        self._thread = ThreadPoolExecutor(1, "read-ahead")
        self._ahead: dict[tuple[int, int, int], Future[RowsUpto]] = {}

    def read(self, after: int, size: int, goal: int) -> RowsUpto:
        """Where the batch ends, at a command's end, and its rows that have one of the names."""
        ahead, self._ahead = self._ahead.get((after, size, goal)), {}
        return ahead.result() if ahead else self._read(after, size, goal)

    def read_ahead(self, after: int, size: int, goal: int) -> None:
        self._ahead = {(after, size, goal): self._thread.submit(self._read, after, size, goal)}

    def _read(self, after: int, size: int, goal: int) -> RowsUpto:
        upto = min(goal, self._recorder.batch_end(after, size))
        return upto, self._recorder.between(after, upto, self._names) if upto > after else []
