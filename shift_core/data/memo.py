"""Remembering costly results, so that folds, intervals and checks share them."""

import threading
from collections import OrderedDict
from collections.abc import Hashable

import numpy as np


class ArrayMemo:
    """Arrays by key. Past `most_bytes`, those that have gone unused longest are forgotten."""

    def __init__(self, most_bytes: int) -> None:
        self._arrays: OrderedDict[Hashable, np.ndarray] = OrderedDict()
        self._spare_bytes = most_bytes
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> np.ndarray | None:
        with self._lock:
            if key in self._arrays:
                self._arrays.move_to_end(key)
            return self._arrays.get(key)

    def put(self, key: Hashable, array: np.ndarray) -> np.ndarray:
        with self._lock:
            if key not in self._arrays:
                self._arrays[key] = array
                self._spare_bytes -= array.nbytes
            while self._spare_bytes < 0:
                self._spare_bytes += self._arrays.popitem(last=False)[1].nbytes
        return array
