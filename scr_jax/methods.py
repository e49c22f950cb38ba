"""Method names. A method is a way of mixing plus loss terms, joined by "+", like "ft+l_std+l_svd"."""

from dataclasses import dataclass, replace
from typing import Literal

from scr_jax.terms import TERMS
from shift_core.names import unknown_name

Partners = Literal["uniform", "label", "transport"]
SMOOTHING = "fds"


@dataclass(frozen=True)
class Method:
    """`mix_at` of None follows the recipe. A fine-tuning method trains on real and mixed rows together."""

    partners: Partners | None = None
    mix_at: str | None = None
    fine_tunes: bool = False
    terms: tuple[str, ...] = ()
    smooths_features: bool = False

    def needs(self, what: str) -> bool:
        return any(TERMS[name].needs == what for name in self.terms)


BASES = {
    "erm": Method(),
    "mixup": Method("uniform", "input"),
    "manifold_mixup": Method("uniform", "hidden"),
    "k_mixup": Method("transport", "input"),
    "c_mixup": Method("label"),
    "ft": Method("label", fine_tunes=True),
}
ALIASES = {"scr": "ft+l_std+l_svd", "ib_irm": "irm+bottleneck"}


def method_parts() -> list[str]:
    return [*BASES, *ALIASES, *TERMS, SMOOTHING]


def parse_method(name: str) -> Method:
    """Without a base, terms that need mixed rows imply "ft" and the others "erm"."""
    parts = [piece for part in str(name).split("+") for piece in ALIASES.get(part, part).split("+")]
    for part in parts:
        if part not in method_parts():
            raise unknown_name("method", part, method_parts())
    bases = [part for part in parts if part in BASES]
    if len(bases) > 1:
        raise ValueError(f"Method {name!r} names more than one way of mixing: {bases}.")
    extras = Method(terms=tuple(dict.fromkeys(part for part in parts if part in TERMS)))
    base = bases[0] if bases else "ft" if extras.needs("mixed") or not extras.terms else "erm"
    method = replace(BASES[base], terms=extras.terms, smooths_features=SMOOTHING in parts)
    if method.needs("mixed") and not method.partners:
        raise ValueError(f"Method {name!r} has a term that needs mixed rows; use 'ft' in place of 'erm'.")
    if method.needs("target") and method.partners:
        raise ValueError(f"Method {name!r} has a term that uses target rows in place of mixed ones; use it with 'erm'.")
    return method
