"""One side of a work in a process of its own: python -m benchmarks.timing.side SIDE REPEATS STARTED PATH...

A side is `module:function` in `benchmarks.works`. Given a path, it prepares and returns a function that does the work,
which returns the error reached, or None.
"""

import json
import pkgutil
import resource
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import clock
from benchmarks.timing.clock import Seconds

SECONDS_OF_REPEATS = 3.0


class Timings(NamedTuple):
    """`from_start` runs from the process's start to its first result, and `first` is that result's own part."""

    from_start: Seconds
    first: Seconds
    repeats: list[Seconds]
    gigabytes: float
    error: float | None

    @property
    def warm(self) -> Seconds:
        return min(self.repeats)


def time_side(side: str, paths: Sequence[Path], cache: Path, repeats: int) -> Timings:
    """The work runs on each path in turn, and the timings are the last one's."""
    _, printed = clock.run([sys.executable, "-m", __name__, side, str(repeats), str(time.time()), *paths], cache)
    from_start, first, repeated, *rest = json.loads(printed.splitlines()[-1])
    return Timings(Seconds(*from_start), Seconds(*first), [Seconds(*each) for each in repeated], *rest)


def _once(work: Callable[[], float | None]) -> tuple[Seconds, float | None]:
    wall, cpu = time.perf_counter(), time.process_time()
    error = work()
    return Seconds(time.perf_counter() - wall, time.process_time() - cpu), error


def _measure(side: str, path: Path, most_repeats: int, started: float) -> Timings:
    work = pkgutil.resolve_name(f"benchmarks.works.{side}")(path)
    first, error = _once(work)
    from_start, repeats = Seconds(time.time() - started, time.process_time()), list[Seconds]()
    while len(repeats) < most_repeats and sum(each.wall for each in repeats) < SECONDS_OF_REPEATS:
        repeats.append(_once(work)[0])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return Timings(from_start, first, repeats, peak, error)


if __name__ == "__main__":
    for name in sys.argv[4:]:
        print(json.dumps(_measure(sys.argv[1], Path(name), int(sys.argv[2]), float(sys.argv[3]))))
