"""One column's cells, before anything is known of what they hold."""

import datetime
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

# Among numbers and dates these are gaps. Among words they may be categories.
GAP_WORDS = (
    *("", "?", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "-", "--", "–", "—", ".", ".."),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"),
)
MAX_COLUMNS = 20_000
MAX_SHOWN_CHARACTERS = 60

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NUMBER_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean")


class Cells:
    """A column of any dtype, as its native values if it has them and otherwise as text."""

    def __init__(self, column: pd.Series, missing: Sequence[str] = ()) -> None:
        self.column = _native(column)
        self._gap_words = [*GAP_WORDS, *(word.strip().lower() for word in missing)]
        if isinstance(self.column.dtype, pd.StringDtype) and len(column) and _ISO_DATE.match(str(self.raw[0])):
            # Arrow reads the usual form of a date many times faster than the patterns for all the others.
            with suppress(pa.ArrowInvalid):
                self.column = pd.Series(self.texts.cast(pa.timestamp("ms")).to_numpy(), column.index, name=column.name)

    @cached_property
    def dtype_kind(self) -> str | None:
        """What the dtype says that it holds: "number", "date", "duration" or nothing."""
        if isinstance(self.column.dtype, pd.StringDtype):
            return None
        return {"M": "date", "m": "duration", **dict.fromkeys("biuf", "number")}.get(self.column.dtype.kind)

    @cached_property
    def native_numbers(self) -> np.ndarray | None:
        """In a column of mixed objects, those that are numbers already and so have no spelling. NaN for the rest."""
        if self.column.dtype != object:
            return None
        return np.array([cell if types.is_number(cell) else np.nan for cell in self.column], float)

    @cached_property
    def raw(self) -> pa.ChunkedArray:
        return as_arrow(self.column)

    @cached_property
    def texts(self) -> pa.ChunkedArray:
        """Normalised and trimmed, with gaps as nulls."""
        texts = self.raw
        if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
            # Full-width digits become digits, but an exponent must not.
            texts = pc.utf8_normalize(pc.replace_substring_regex(texts, "[⁰¹²³⁴-⁹⁻]+", r"^\0"), "NFKC")
            texts = pc.replace_substring_regex(texts, "[\u200b-\u200f\ufeff]", "")
        trimmed = pc.utf8_trim_whitespace(texts)
        return blanked(trimmed, pc.is_in(pc.ascii_lower(trimmed), pa.array(self._gap_words, trimmed.type)))

    def refuse(self, strays: np.ndarray, holds: str) -> None:
        if strays.any():
            self.refuse_at(
                int(np.argmax(strays)),
                f"holds {holds}, but",
                f"({strays.sum():,} such cells in all). Correct or empty those cells, declare them with --missing, "
                "or mark the column as categories.",
            )

    def refuse_at(self, position: int, before: str, after: str) -> NoReturn:
        index, cell = self.column.index, str(self.column.iloc[position])
        raise ValueError(
            f"Column {self.column.name!r} {before} {index.name or 'row'} {index[position]} "
            f"has {cell[:MAX_SHOWN_CHARACTERS]!r} {after}"
        )


def is_categorical(dtype: Any) -> bool:
    is_dictionary = isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype)
    return is_dictionary or isinstance(dtype, pd.CategoricalDtype)


def as_arrow(column: pd.Series) -> pa.ChunkedArray:
    """Every cell as text, or null."""
    is_text = isinstance(column.dtype, pd.StringDtype)
    texts = pa.array((column if is_text else column.astype("string")).array, pa.large_string())
    return texts if isinstance(texts, pa.ChunkedArray) else pa.chunked_array([texts])


def blanked(texts: Any, where: Any) -> Any:
    return pc.if_else(where, pa.scalar(None, texts.type), texts)


def matches(texts: Any, pattern: str) -> np.ndarray:
    """Which texts are wholly of that pattern, in any letter case."""
    return mask(pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True))


def parts(texts: Any, pattern: str) -> dict[str, Any]:
    """The text of each named group, which is null where the pattern does not fit."""
    distinct = pc.unique(texts)
    found, which = pc.extract_regex(distinct, f"(?i)^(?:{pattern})$"), pc.index_in(texts, distinct)
    return {name: pc.struct_field(found, name).take(which) for name in re.findall(r"\(\?P<(\w+)>", pattern)}


def mask(truths: Any) -> np.ndarray:
    return np.asarray(truths.fill_null(False)).copy()


def floats(texts: Any) -> np.ndarray:
    """Plain numerals as an array of one's own. Null and "" give NaN."""
    return np.asarray(blanked(texts, pc.equal(texts, "")).cast(pa.float64())).copy()


def _native(column: pd.Series) -> pd.Series:
    """The same values in a dtype of NumPy's, pandas' own masked numbers, or text."""
    dtype = column.dtype
    if isinstance(dtype, pd.StringDtype):
        return column
    if isinstance(dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(dtype, pd.ArrowDtype):
        values = pa.array(column.array).to_pandas(date_as_object=False)
        return _native(values.set_axis(column.index).rename(column.name))
    if isinstance(dtype, pd.CategoricalDtype | pd.SparseDtype):
        return _native(pd.Series(np.asarray(column), column.index, name=column.name))
    held = types.infer_dtype(column) if types.is_object_dtype(dtype) else None
    if types.is_complex_dtype(dtype) or held == "complex":
        raise ValueError(f"Complex data not supported (column {column.name!r}).")
    if held in _NUMBER_OBJECTS:
        return column.where(column.notna(), np.nan).astype(float)
    if held in ("string", "bytes", "empty"):
        return column.astype("string")
    if held and all(isinstance(cell, os.PathLike | str) for cell in column.dropna()):
        return column.astype("string")
    for cell in column.dropna() if held else ():
        if not (np.isscalar(cell) or isinstance(cell, datetime.date | datetime.time | datetime.timedelta | pd.Period)):
            raise TypeError(
                f"Column {column.name!r} holds a {type(cell).__name__}; "
                "each argument must be a string, a date or a number."
            )
    return column
