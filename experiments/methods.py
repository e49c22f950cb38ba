"""From a method's label on the command line to its estimator.

A label is `NAME[:RECIPE][:KEY=VALUE]...`, like `ridge`, `ft+rml:paper` or `nngp:train_on=source`.
"""

import ast
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.base import BaseEstimator

import dino
from experiments import baselines
from scr_jax import SCRRegressor
from scr_jax.methods import method_parts, parse_method
from scr_jax.recipes import RECIPES, make_recipe
from shift_core.names import look_up, unknown_name

# Any other name is a method of SCRRegressor.
ESTIMATORS: dict[str, Callable[[], BaseEstimator]] = {
    "constant": baselines.Constant,
    "last_value": baselines.LastValue,
    "ridge": baselines.Plain,
    "trees": partial(baselines.Plain, "trees"),
    "gp": partial(baselines.Plain, "gp"),
    "nngp": dino.NNGPRegressor,
    "ntkgp": dino.NTKGPRegressor,
    "atgp": dino.ATGPRegressor,
    "tl_ntk": dino.TLNTKRegressor,
    "dino_init": dino.DINORegressor,
    "dino_train": dino.DINOTrainRegressor,
    "dino_limit": dino.DINOLimitRegressor,
}


@dataclass(frozen=True)
class MethodSpec:
    """`label` always names the recipe, if the method has one."""

    label: str
    name: str
    arguments: dict[str, Any]

    @classmethod
    def parse(cls, label: str, scr_settings: Mapping[str, dict[str, Any]]) -> "MethodSpec":
        """`scr_settings` holds, per recipe, what the flag file sets for SCR's methods."""
        name, *parts = label.split(":")
        recipe = parts.pop(0) if parts and "=" not in parts[0] else None
        arguments = parse_settings(parts)
        if name in ESTIMATORS:
            known = ESTIMATORS[name]().get_params()
            if recipe or "recipe" in known:
                arguments["recipe"] = recipe = recipe or "default"
            for key in arguments.keys() - known.keys():
                raise unknown_name(f"setting of {name}", key, known)
        else:
            if "+" not in name and name not in method_parts():
                raise unknown_name("method", name, [*ESTIMATORS, *method_parts()])
            parse_method(name)
            recipe = recipe or "default"
            arguments = {"recipe": recipe, "method": name, "settings": scr_settings.get(recipe, {}) | arguments}
            make_recipe(recipe, 1, arguments["settings"])
        if recipe:
            look_up("recipe", recipe, RECIPES)
        return cls(":".join([name, *filter(None, [recipe]), *parts]), name, arguments)

    def build(self, **if_accepted: Any) -> BaseEstimator:
        estimator = ESTIMATORS.get(self.name, SCRRegressor)()
        accepted = {key: value for key, value in if_accepted.items() if key in estimator.get_params()}
        return estimator.set_params(**accepted | self.arguments)


def parse_settings(pairs: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts as a dictionary. A value is a Python literal, or else text."""
    settings: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"Expected KEY=VALUE; got {pair!r}.")
        settings[key] = text
        with suppress(ValueError, SyntaxError):
            settings[key] = ast.literal_eval(text)
    return settings
