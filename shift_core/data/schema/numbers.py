"""Numbers as people write them: decimal commas, thousands marks, currencies, percentages and units."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shift_core.data.schema.cells import Cells, blanked, floats, mask, matches, parts
from shift_core.data.schema.conventions import Evidence
from shift_core.storage.schema import storable

TRUTH_VALUES = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
CURRENCY = r"[$€£¥₹₩₽]|[a-z]{1,2}\$|usd|eur|gbp|chf|jpy|cad|aud|inr|cny"
KNOWN_UNIT = (
    rf"{CURRENCY}|.*[%‰°º/^²³].*|[kmcdnµμuhg]?(?:m[23]?|g|l|s|pa|wh?|v|a|j|n|hz|mol|bar|cal|b)|t|k|[cf]|deg.*|pp[mbt]"
    r"|psi|rpm|au|a\.u\.|ha|oz|lbs?|ft|in|mi|mph|sq ?\.?(?:ft|m)|h|hrs?|d|yrs?"
    r"|(?:sec|min|minute|second|hour|day|week|month|year|mile|acre|percent|count)s?"
)

_SPACES = " '’\u00a0\u202f\u2009"
_EXPONENT = r"(?:e[+-]?\d+)?"
_BLANK = "[ \u00a0\u202f]*"
_UNIT_SIGN = "a-zµ°ºà-ɏα-ωа-я$€£¥₹₩₽%‰/"
_UNIT_WORD = rf"[{_UNIT_SIGN}](?:[{_UNIT_SIGN}²³·.]|\^?[\-−]?[123]\b)*"
QUANTITY = (
    rf"(?P<open>\(?)(?P<sign>[+\-−–]?){_BLANK}(?P<currency>{CURRENCY}|){_BLANK}(?P<late_sign>[\-−]?)"
    rf"(?P<digits>(?:\d+(?:[.,]\d+|[{_SPACES}]\d\d\d)*[.,]?|[.,]\d+){_EXPONENT}|inf|infinity)(?P<space>{_BLANK})"
    rf"(?P<unit>(?:{_UNIT_WORD}(?: {_UNIT_WORD})?)?)(?P<close>\)?)"
)
_NUMERALS = {
    mark: rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}|inf|infinity"
    rf"|(?:[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}})(?:[{mark}]\d*)?"
    for mark, other in (".,", ",.")
}
_AMBIGUOUS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_PLAIN = re.compile(r"[+-]?\d*[.,]?\d+(?:[eE][+-]?\d+)?")
_FIRST_CELLS = 12


@storable("schema.number")
@dataclass(frozen=True)
class NumberFormat:
    """`decimal` is None if training showed no mark. `grouped` says that the other mark separated thousands."""

    kind: ClassVar = "number"
    decimal: str | None = None
    grouped: bool = False
    unit: str | None = None

    def remembered(self, ambiguous: str) -> str | None:
        """The decimal mark, if training showed what the mark in a cell like 1,234 means."""
        return self.decimal if self.grouped or (self.decimal and self.decimal in ambiguous) else None

    def __str__(self) -> str:
        unit = {None: "", "%": " from percentages"}.get(self.unit, f" in {self.unit}")
        comma = ", with a decimal comma" if self.decimal == "," else ""
        return f"numbers{unit}{comma}{', with thousands marks' if self.grouped else ''}"


class Numerals:
    """A column's cells as numbers, short of knowing the decimal mark."""

    options = (".", ",")

    def __init__(self, cells: Cells, separator: str | None = None) -> None:
        self.cells, self._separator = cells, separator

    @cached_property
    def plain(self) -> tuple[np.ndarray, str] | None:
        """The values and their mark if every cell is a bare numeral or a gap, as in most files. Arrow reads those."""
        if self.cells.dtype_kind == "number":
            return self.cells.column.to_numpy(float, na_value=np.nan), "."
        if self.cells.dtype_kind or self.cells.native_numbers is not None:
            return None
        return _bare_numerals(self.cells.raw) or _bare_numerals(self.cells.texts)

    @cached_property
    def evidence(self) -> Evidence:
        if self.cells.dtype_kind:
            return Evidence()
        if self.plain is not None:
            mark = self.plain[1]
            first = [text.strip() for text in self.cells.raw[:_FIRST_CELLS].to_pylist() if text and mark in text]
            if any(_proves(text) and not _lists_choices(text) for text in first if _PLAIN.fullmatch(text)):
                return Evidence(mark)
            if not pc.any(pc.match_substring(self.cells.raw, mark)).as_py():
                return Evidence()
        point, comma = self._valid["."], self._valid[","]
        shown = "," if (comma & ~point).sum() > (point & ~comma).sum() else "." if (point & ~comma).any() else None
        example = self.ambiguous
        # Between semicolons, 1.234 may well be a thousand and more.
        usual = "." if example and "." in example and self._separator != ";" else None
        proofs = pc.unique(self._digits.filter(comma & ~point)).to_pylist() if shown == "," else []
        return Evidence(shown, example, usual, len(proofs) < 2 or not all(map(_lists_choices, proofs)))

    @cached_property
    def ambiguous(self) -> str | None:
        found = matches(self._digits, _AMBIGUOUS)
        return self._digits[int(np.argmax(found))].as_py() if found.any() else None

    def is_grouped(self, decimal: str | None) -> bool:
        if decimal is None or self.cells.dtype_kind or (self.plain is not None and self.plain[1] == decimal):
            return False
        return bool(pc.any(pc.match_substring(self._digits, _other(decimal))).as_py())

    def main_unit(self) -> str | None:
        """The unit that most cells have, zeros aside."""
        if self.plain is not None or self.cells.dtype_kind:
            return None
        counts = pc.value_counts(self._units.filter(~matches(self._digits, "[0.,]+")).drop_null())
        if not len(counts):
            return None
        return counts.field("values")[int(np.argmax(counts.field("counts")))].as_py() or None

    def read(self, saved: NumberFormat, decimal: str | None) -> np.ndarray:
        if self.cells.dtype_kind == "duration":
            return self.cells.column.dt.total_seconds().to_numpy(float)
        if self.plain is not None and (self.cells.dtype_kind or decimal in (None, self.plain[1])):
            if saved.unit == "%" and not self.cells.dtype_kind:
                self.cells.refuse(np.abs(self.plain[0]) > 1, "percentages")
            return self.plain[0]
        decimal = decimal or "."
        digits = blanked(self._digits, ~self._valid[decimal])
        digits = pc.replace_substring_regex(digits, f"[{_other(decimal)}{_SPACES}]", "")
        values = floats(pc.replace_substring(digits, decimal, "."))
        found = self._parts
        opens, closes, signed, late = (
            mask(pc.match_substring_regex(found[name], r"[()\-−–]")) for name in ("open", "close", "sign", "late_sign")
        )
        values[opens | signed | late] *= -1
        values[(opens != closes) | (signed & late)] = np.nan
        self._apply_units(values, saved.unit)
        truth = pc.index_in(pc.ascii_lower(self.cells.texts), pa.array(list(TRUTH_VALUES), self.cells.texts.type))
        for known in (np.array(pa.array(TRUTH_VALUES.values()).take(truth), float), self.cells.native_numbers):
            values = values if known is None else np.where(np.isnan(known), values, known)
        self.cells.refuse(np.isnan(values) & mask(self.cells.texts.is_valid()), "numbers")
        return values

    def _apply_units(self, values: np.ndarray, unit: str | None) -> None:
        has_unit = mask(pc.not_equal(self._units, "")) & ~np.isnan(values)
        if unit is None and has_unit.any():
            # A currency or a percent sign is only a cell's formatting, which a workbook or Parquet file would not show.
            first = self._units[int(np.argmax(has_unit))].as_py()
            unit = first if re.fullmatch(f"%|{CURRENCY}", first, re.IGNORECASE) else None
        is_other = has_unit & ~mask(pc.equal(unit_key(self._units), unit_key(pa.array([unit or ""]))[0].as_py()))
        self.cells.refuse(is_other, f"numbers in {unit}" if unit else "numbers without a unit")
        if unit == "%":
            self.cells.refuse(~has_unit & (np.abs(values) > 1), "percentages")
            values[has_unit] /= 100

    @cached_property
    def _parts(self) -> dict[str, Any]:
        texts, native = self.cells.texts, self.cells.native_numbers
        return parts(texts if native is None else blanked(texts, ~np.isnan(native)), QUANTITY)

    @property
    def _digits(self) -> Any:
        return self._parts["digits"] if self.plain is None else self._unsigned

    @cached_property
    def _unsigned(self) -> Any:
        return pc.utf8_ltrim(self.cells.texts, "+-")

    @cached_property
    def _units(self) -> Any:
        return joined_units(self._parts)

    @cached_property
    def _valid(self) -> dict[str, np.ndarray]:
        return {mark: matches(self._digits, pattern) for mark, pattern in _NUMERALS.items()}


def joined_units(found: dict[str, Any]) -> Any:
    return pc.binary_join_element_wise(found["currency"], found["unit"], pa.scalar("", found["unit"].type))


def unit_key(units: Any) -> Any:
    """The same for "Years" and "year". Case counts only where it tells milli from mega."""
    marked = pc.replace_substring_regex(units, "^M(W|Wh|Pa|J|Hz|V|N)$", r"mega\1")
    return pc.replace_substring_regex(pc.utf8_lower(marked), r"^([a-z]{3,}|lb|hr|yr)s$", r"\1")


def _bare_numerals(texts: Any) -> tuple[np.ndarray, str] | None:
    first = [text for text in texts[:_FIRST_CELLS].to_pylist() if text]
    if not all(map(_PLAIN.fullmatch, first)):
        return None
    mark = "," if any("," in text for text in first) else "."
    if mark == ",":
        if pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    if pc.min(pc.binary_length(texts)).as_py() == 0:
        texts = blanked(texts, pc.equal(texts, ""))
    try:
        return texts.cast(pa.float64()).to_numpy(), mark
    except pa.ArrowInvalid:
        return None


def _other(mark: str) -> str:
    return "." if mark == "," else ","


def _proves(numeral: str) -> bool:
    return not re.fullmatch(_AMBIGUOUS, numeral)


def _lists_choices(numeral: str) -> bool:
    """Whether it could be two ticked boxes, like 1,3."""
    found = re.fullmatch(r"([1-9]),([1-9]\d?)", numeral)
    return found is not None and int(found[1]) < int(found[2])
