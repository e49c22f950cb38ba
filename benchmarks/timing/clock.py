"""Wall and CPU seconds, and the table that sets ours beside a peer's."""

import os
import subprocess
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

HEADER = (
    "| Work | Condition | Wall s, ours / peer | Speed-up | CPU s, ours / peer | Speed-up | Notes |\n"
    "|---|---|---|---|---|---|---|"
)


class UnavailableError(Exception):
    """This machine cannot run the work."""


class Seconds(NamedTuple):
    wall: float
    cpu: float

    def times(self, factor: float) -> "Seconds":
        return Seconds(self.wall * factor, self.cpu * factor)


class Row(NamedTuple):
    condition: str
    ours: Seconds
    peer: Seconds
    notes: str = ""

    def format(self, work: str) -> str:
        cells = (
            f"{ours:.3g} / {peer:.3g} | {peer / ours:.2f}x" for ours, peer in zip(self.ours, self.peer, strict=True)
        )
        return f"| `{work}` | {self.condition} | {' | '.join(cells)} | {self.notes} |"


def mean(timings: Iterable[Seconds]) -> Seconds:
    return Seconds(*(sum(values) / len(values) for values in zip(*timings, strict=True)))


def run(command: Sequence[str | Path], cache: Path) -> tuple[Seconds, str]:
    """A whole process, with this folder as its only cache of compiled code. Also returns what it printed."""
    environment = os.environ | {"SCR_DINO_CACHE": str(cache), "JAX_ENABLE_COMPILATION_CACHE": "0"}
    wall, before = time.perf_counter(), os.times()
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Seconds(time.perf_counter() - wall, cpu), result.stdout
