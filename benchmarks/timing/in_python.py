"""Works that are timed inside a Python process."""

import shutil
from collections.abc import Iterator
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.timing.bench import Bench
from benchmarks.timing.clock import Row, UnavailableError, mean
from benchmarks.timing.side import time_side

REPEATS = 3


class SideBySide(NamedTuple):
    """`before` is the side that fills the cache for a "used before" row, on other data.

    Times are divided by `units`. A peer that does only part of the work is multiplied by `peer_factor`.
    """

    ours: str
    peer: str
    inputs: str = "data"
    before: str | None = None
    units: int = 1
    peer_factor: int = 1
    needs_gpu: bool = False

    def __call__(self, bench: Bench) -> Iterator[Row]:
        if self.needs_gpu and not shutil.which("nvidia-smi"):
            raise UnavailableError("no GPU")
        paths = bench.timed(self.inputs)
        ours, peer = (
            [time_side(side, [path], bench.new_folder(), REPEATS) for path in paths] for side in (self.ours, self.peer)
        )
        notes = " / ".join(f"{max(each.gigabytes for each in side):.1f}" for side in (ours, peer)) + " GB"
        if ours[0].error is not None:
            errors = (geometric_mean(each.error or 1 for each in side) for side in (ours, peer))
            notes += "; error {:.4g} / {:.4g}".format(*errors)
        our_time, peer_time = (mean(each.warm for each in side).times(1 / self.units) for side in (ours, peer))
        yield Row("warm", our_time, peer_time.times(self.peer_factor), notes)
        if self.units * self.peer_factor > 1:
            return
        peer_time = mean(each.from_start for each in peer)
        if self.before:
            used = [time_side(self.ours, [path], bench.used_cache(self.before, self.inputs), 0) for path in paths]
            yield Row("used before", mean(each.from_start for each in used), peer_time)
        yield Row("first use", mean(each.from_start for each in ours), peer_time)


def first_fit(bench: Bench) -> Iterator[Row]:
    """The blend's first fit in a process, against its second."""
    side = "splits:blend"
    runs = [time_side(side, [path], bench.used_cache(side, "adapt"), 1) for path in bench.timed("adapt")]
    yield Row("used before", mean(each.first for each in runs), mean(each.repeats[0] for each in runs))
