"""Batches from an array that stays on the host or on disk."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

BATCHES_AHEAD = 4


def prefetch(array: np.ndarray, batches: np.ndarray) -> Iterator[np.ndarray]:
    """`array[rows]` for each row of `batches`, read in the background while the device works."""
    with ThreadPoolExecutor(2) as readers:
        pending: deque[Future[np.ndarray]] = deque()
        for rows in batches:
            pending.append(readers.submit(array.__getitem__, rows))
            if len(pending) > BATCHES_AHEAD:
                yield pending.popleft().result()
        yield from (batch.result() for batch in pending)
