"""Every training setting, and the two named sets of them."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

from scr_jax.terms import TERMS
from shift_core.data.inputs import Scaling
from shift_core.estimator import check_counts
from shift_core.names import look_up, unknown_name


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's, with the values that it uses on Airfoil.

    Attributes:
        model: A name in `scr_jax.models.MODELS`, a Flax module, or a function that makes one.
        model_options: Keyword arguments for a named model.
        weights: Pretrained ResNet-18 weights, as a Hugging Face name or a folder.
        sigmoid: Squash the outputs into (0, 1).
        two_stages: Fine-tuning methods first train with C-Mixup alone, then freeze what the model lists.
        epochs: Per stage.
        steps: Per stage, in place of `epochs`; batches are then drawn with replacement.
        steps_per_check: Steps between validations when `steps` is given.
        optimiser: "adam", "adamw_cosine" or "sgd".
        mixed_share: The mixed batch's size relative to the real one's.
        bandwidth: C-Mixup's h, in the labels' units; None is a quarter of their standard deviation.
        mixup_concentration: λ is drawn from Beta(a, a) with this a.
        alpha: The weight of L_std.
        beta: The weight of L_svd.
        term_weights: Weights of other terms, by name. A term's name is also a setting of its own.
        wave_frequency: The typical starting frequency of `WaveMLP`'s waves, per standard deviation.
        input_dropout: The share of cells that `WaveMLP` hides in training.
        bend_width: The span of inputs over which `WaveMLP`'s activation bends; 0 is a ReLU.
        trend: On a table, the network learns only what a ridge regression leaves.
        shape_only: `RobustConvNet` ignores colour, brightness and contrast.
        fragility: Multiplies a candidate's error on held-out domains, which show only some of the ways to shift.
        select_by: "mse" or "correlation", on the validation rows.
        candidates: Changes of `TUNABLE` settings among which validation chooses.
    """

    model: Any = "mlp"
    model_options: dict[str, Any] = field(default_factory=dict)
    weights: str | None = None
    sigmoid: bool = False
    scaling: Scaling = "minmax"
    standardise_labels: bool = False
    two_stages: bool = True
    epochs: int = 100
    steps: int | None = None
    steps_per_check: int = 100
    batch_size: int = 16
    optimiser: str = "adam"
    learning_rate: float = 5e-3
    fine_tuning_rate: float | None = None
    weight_decay: float = 0.0
    mix_at: str = "hidden"
    mixed_share: float = 1.0
    mixed_weight: float = 1.0
    bandwidth: float | None = None
    mixup_concentration: float = 2.0
    alpha: float = 1e-3
    beta: float = 1.0
    scale_free: bool = False
    term_weights: dict[str, float] = field(default_factory=dict)
    wave_frequency: float = 0.3
    input_dropout: float = 0.0
    bend_width: float = 0.0
    trend: bool = False
    shape_only: bool = False
    fragility: float = 1.0
    n_members: int = 1
    select_by: str = "mse"
    candidates: tuple[dict[str, Any], ...] = ()

    def __post_init__(self) -> None:
        check_counts(
            epochs=self.epochs,
            steps=self.steps,
            steps_per_check=self.steps_per_check,
            batch_size=self.batch_size,
            n_members=self.n_members,
        )
        for name, known in _CHOICES.items():
            if getattr(self, name) not in known:
                raise unknown_name(name, getattr(self, name), known)
        for name in ("bandwidth", "learning_rate", "mixup_concentration", "mixed_share"):
            if getattr(self, name) is not None and not getattr(self, name) > 0:
                raise ValueError(f"{name} must be positive; got {getattr(self, name)!r}.")
        if not isinstance(self.term_weights, dict):
            raise ValueError(f"term_weights must map terms to weights, like {{'rml': 0.1}}; got {self.term_weights!r}.")
        for name in {name for candidate in self.candidates for name in candidate} - set(TUNABLE):
            raise unknown_name("candidate setting", name, TUNABLE)


_CHOICES = {
    "mix_at": ("input", "hidden"),
    "select_by": ("mse", "correlation"),
    "scaling": ("standard", "minmax", "none"),
}
# A backbone that has a variable of one of these names gets the member's value in it.
NETWORK_SETTINGS = ("wave_frequency", "input_dropout", "bend_width", "shape_only")
TUNABLE = (
    "learning_rate",
    "weight_decay",
    "mixed_weight",
    "bandwidth",
    "alpha",
    "beta",
    "fragility",
    "trend",
    *NETWORK_SETTINGS,
)

_DEFAULT: dict[str, Any] = {
    "scaling": "standard",
    "standardise_labels": True,
    "two_stages": False,
    "optimiser": "adamw_cosine",
    "batch_size": 128,
    "mixed_share": 0.125,
    "mixed_weight": 0.1,
    "alpha": 0.01,
    "beta": 0.01,
    "scale_free": True,
}
# The default steps grow with the square root of the number of labelled rows, past this many.
USUAL_ROWS, MAX_STEP_GROWTH = 5000, 6
# Keyed by the number of axes of one row: tables, windows and images.
RECIPES: dict[str, dict[int, dict[str, Any]]] = {
    "paper": {1: {}, 2: {"model": "lstnet"}, 3: {"model": "resnet18"}},
    "default": {
        1: _DEFAULT
        | {
            "model": "wave_mlp",
            "steps": 2000,
            "n_members": 12,
            "learning_rate": 1e-2,
            "weight_decay": 0.1,
            "candidates": (
                {"wave_frequency": 0.05, "bend_width": 5.0, "learning_rate": 3e-3, "trend": True},
                {"wave_frequency": 0.1, "input_dropout": 0.35},
                {"wave_frequency": 0.1, "bend_width": 5.0},
                {"wave_frequency": 0.8, "bend_width": 0.5, "trend": True},
            ),
        },
        2: _DEFAULT
        | {"model": "window_mlp", "steps": 1000, "n_members": 8, "learning_rate": 1e-3, "weight_decay": 1.0},
        3: _DEFAULT
        | {
            "model": "robust_convnet",
            "steps": 2000,
            "steps_per_check": 200,
            "batch_size": 64,
            "learning_rate": 2e-3,
            "weight_decay": 0.05,
            "candidates": ({"shape_only": False, "fragility": 1.2}, {"shape_only": True}),
        },
    },
}


def make_recipe(name: str, row_axes: int, changes: dict[str, Any], rows: int = 0) -> Recipe:
    """The named recipe with the user's changes, which also take their setting out of the search."""
    known = [*(entry.name for entry in fields(Recipe)), *TERMS]
    for setting in changes.keys() - set(known):
        raise unknown_name("setting", setting, known)
    recipe = Recipe(**look_up("recipe", name, RECIPES)[row_axes])
    if recipe.steps:
        recipe = replace(recipe, steps=int(recipe.steps * min(max(rows / USUAL_ROWS, 1) ** 0.5, MAX_STEP_GROWTH)))
    fixed = set(changes) | (
        {*NETWORK_SETTINGS, "trend"} if changes.get("model", recipe.model) != recipe.model else set()
    )
    fixed |= {"fragility"} if "shape_only" in fixed else set()
    searched = {
        tuple((key, value) for key, value in candidate.items() if key not in fixed): None
        for candidate in recipe.candidates
    }
    implied: dict[str, Any] = {
        "candidates": tuple(map(dict, searched)),
        "steps": None if "epochs" in changes else recipe.steps,
    }
    recipe = replace(recipe, **implied | {key: value for key, value in changes.items() if key not in TERMS})
    return replace(recipe, term_weights=recipe.term_weights | {key: changes[key] for key in changes.keys() & TERMS})
