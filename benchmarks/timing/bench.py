"""The tables and caches of one run."""

import pickle
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.timing.side import time_side

TIMED_SPECTRA, OTHER_SPECTRA = ("tablets", "leaf"), ("cassava", "corn")


@dataclass
class Bench:
    """A cache that was "used before" is filled on `other_tables` tables, none of them timed."""

    data_dir: Path
    scratch: Path
    tables: list[str]
    other_tables: int
    autogluon: Path | None
    _filled: dict[tuple[str, str], Path] = field(default_factory=dict)
    _lent: list[tuple[Path, Path]] = field(default_factory=list)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def timed(self, kind: str) -> list[Path]:
        """Inputs for a side: the data folder for "data", and otherwise files that each hold a split."""
        if kind == "data":
            return [self.data_dir]
        return [self._split_file(kind, name) for name in (TIMED_SPECTRA if kind == "spectra" else self.tables)]

    def used_cache(self, side: str, kind: str) -> Path:
        """A fresh copy each time, so that timed tables do not help one another."""
        if (side, kind) not in self._filled:
            self._filled[side, kind] = self.new_folder()
            time_side(side, self._others(kind), self._filled[side, kind], repeats=0)
        self._lent.append((self._filled[side, kind], self.new_folder() / "cache"))
        return shutil.copytree(*self._lent[-1])

    def misses(self) -> str:
        """How many programs the used caches lacked since the last call. Each adds its code and a pointer."""
        added = sum(
            len(list(copy.glob("programs/*"))) - len(list(kept.glob("programs/*"))) for kept, copy in self._lent
        )
        self._lent.clear()
        return f"{added // 2} programs compiled"

    def _others(self, kind: str) -> list[Path]:
        from benchmarks.suite.tables import recorded_errors

        if kind == "data":
            return [self.data_dir]
        if kind == "spectra":
            return [self._split_file(kind, name) for name in OTHER_SPECTRA]
        names = [name for name in recorded_errors(kind).index if name not in self.tables]
        return [self._split_file(kind, name) for name in names[: self.other_tables]]

    def _split_file(self, kind: str, name: str) -> Path:
        from benchmarks.suite import spectra, tables

        path = self.scratch / f"{kind}-{name}.pickle"
        split = getattr(spectra, name)(self.data_dir) if kind == "spectra" else tables.split(kind, name, 0)
        path.write_bytes(pickle.dumps(split))
        return path
