import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

import scr_dino
from scr_jax import SCRRegressor
from scr_jax.fitting import Member, Trainer
from scr_jax.methods import method_parts, parse_method
from scr_jax.network import Network
from scr_jax.recipes import Recipe
from scr_jax.terms import TERMS
from shift_core.data.rows import Rows
from shift_core.training import checkpoints
from shift_core.training import loop as training
from shift_core.training.loop import DivergenceError
from tests.problems import blobs, shifted
from tests.scr.test_losses import reference_std


def paper(**arguments):
    return SCRRegressor("paper", **{"epochs": 8, "random_state": 0} | arguments)


@pytest.mark.parametrize("mix_at", ["input", "hidden"])
def test_one_step_of_the_objective_matches_the_formula(mix_at):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 4)), rng.normal(size=(40, 1))
    network, recipe = Network("mlp", (), (4,), 1, False), Recipe(alpha=0.3, beta=0.7, mix_at=mix_at)
    trainer = Trainer(network, parse_method("scr"), Rows.of(x, y, np.zeros(40, int)), 1.0, False, None)
    objective, data = trainer._stages(recipe, 1)[1], jax.device_put(trainer._data())
    setting = trainer._setting(
        Member(recipe, np.arange(40) < 8), objective, trainer._plan(recipe, objective), 1, len(data.x)
    )
    params = {name: value[0] for name, value in network.initialise(np.array([0]), None)[0].items()}
    draws = jax.jit(objective.draw, static_argnums=3)(data, setting, jax.random.key(0), 2)
    assert sorted(draws.anchors.ravel().tolist()) == list(range(8, 40))
    assert draws.others.min() >= 8
    draw = jax.tree.map(lambda array: array[0], draws)
    terms, _ = jax.jit(objective.terms)(params, objective.initial_state({}), data, setting, draw)

    def layer(name, inputs, slope=0.1):
        outputs = inputs @ params[f"{name}.kernel"].astype(float) + params[f"{name}.bias"]
        return np.maximum(outputs, slope * outputs)

    def mixed(array):
        return float(draw.proportion) * array[draw.anchors] + (1 - float(draw.proportion)) * array[draw.others]

    first = layer("backbone.layers.0", x)
    first_mixed = mixed(first) if mix_at == "hidden" else layer("backbone.layers.0", mixed(x))
    real, other = layer("backbone.layers.1", first[draw.anchors]), layer("backbone.layers.1", first_mixed)
    expected = {
        "mse": np.mean((layer("head", real, 1) - y[draw.anchors]) ** 2),
        "mixed_mse": np.mean((layer("head", other, 1) - mixed(y)) ** 2),
        "l_std": 0.3 * (reference_std(real, y[draw.anchors]) + reference_std(other, mixed(y))),
        "l_svd": 0.7 * abs(np.linalg.norm(real, 2) - np.linalg.norm(other, 2)),
    }
    assert {name: float(value) for name, value in terms.items()} == pytest.approx(expected, rel=2e-3)


def terms_that_need(what):
    return "+".join(name for name, term in TERMS.items() if term.needs == what and not term.replaces_mse)


# Each method compiles for seconds, so terms that can be joined share a run.
METHODS = ["mixup", "manifold_mixup", "k_mixup", "c_mixup", "ft+fds", "erm+group_dro", "scr", "ib_irm"]
METHODS += map(terms_that_need, ("mixed", "domains", "target"))


def test_those_methods_have_every_part():
    assert {part for method in METHODS for part in method.split("+")} == set(method_parts())


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_and_records_its_terms(method):
    problem = shifted(target=lambda x: x[:, 1], source=lambda x: x[:, 1])
    domain = np.where(problem.domain > 0, 1 + np.arange(len(problem.y)) % 2, -1)
    model = paper(method=method, beta=0.01, epochs=15, settings={"two_stages": False}).fit(problem.x, problem.y, domain)
    # The bottleneck's weight is zero while it warms up, which is all of this short run.
    assert all(model.history_[-1][name].any() or name == "bottleneck" for name in parse_method(method).terms)
    assert problem.error(model) < 0.8 * problem.y_test.std()


@pytest.mark.parametrize(("term", "weight"), [("l_std", "alpha"), ("l_svd", "beta")])
def test_training_on_a_term_lowers_it(term, weight):
    """A negligible weight leaves the term untrained but still records it."""
    x, y, _ = shifted().train

    def reached(size, seed):
        model = paper(**{"alpha": 1e-9, "beta": 1e-9, weight: size}, random_state=seed).fit(x, y)
        return model.history_[-1][term][0, -1] / size

    trained, untrained = (np.mean([reached(size, seed) for seed in range(3)]) for size in (1.0, 1e-9))
    assert 0 < trained < 0.5 * untrained


def test_the_paper_recipe_is_c_mixup_then_fine_tuning_and_keeps_the_best_epoch():
    problem = shifted(unlabelled=0)
    validation = np.arange(200) % 8 == 0
    model = paper().fit(*problem.train, validation=validation)
    first, second = model.history_
    assert first.keys() == {"mixed_mse", "validation"}
    assert second.keys() == {"mse", "mixed_mse", "l_std", "l_svd", "validation"}
    assert np.mean((model.predict(problem.x[validation]) - problem.y[validation]) ** 2) == pytest.approx(
        second["validation"].min(), rel=1e-4
    )


def test_members_are_separate_runs_whose_mean_is_the_prediction():
    x, y, _ = shifted().train
    model = SCRRegressor("paper", method="erm", epochs=2, n_members=3, random_state=0).fit(x, y)
    members = model.predict_members(x)
    assert members.shape == (3, len(x))
    assert not np.allclose(members[0], members[1])
    assert_allclose(members.mean(axis=0), model.predict(x), rtol=1e-5, atol=1e-6)


def test_validation_rows_never_train():
    problem = shifted(unlabelled=0)
    validation = np.arange(200) % 8 == 0
    fits = [
        paper(epochs=1).fit(problem.x + 9 * change[:, None], problem.y + change, validation=validation)
        for change in (0 * validation, validation)
    ]
    assert_array_equal(*(model.predict(problem.x_test) for model in fits))


def test_a_diverged_run_stops_and_names_the_term():
    with pytest.raises(DivergenceError, match=r"step \d+: 'l_std' stopped being finite"):
        paper(alpha=np.inf).fit(*shifted().train)


def test_a_killed_run_resumes_to_the_same_result(tmp_path, monkeypatch):
    problem = shifted()
    expected = paper(epochs=3).fit(problem.x, problem.y)
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    original, rounds = training._scanned_round, []

    def dies_in_the_fifth_round(*arguments):
        rounds.append(1)
        if len(rounds) == 5:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(training, "_scanned_round", dies_in_the_fifth_round)
    with pytest.raises(KeyboardInterrupt):
        paper(epochs=3, checkpoint_dir=tmp_path).fit(problem.x, problem.y)
    resumed = paper(epochs=3, checkpoint_dir=tmp_path).fit(problem.x, problem.y)
    assert len(rounds) == 7
    assert_array_equal(resumed.predict(problem.x_test), expected.predict(problem.x_test))
    assert_array_equal(resumed.history_[1]["l_svd"], expected.history_[1]["l_svd"])
    paper(epochs=3, checkpoint_dir=tmp_path).fit(problem.x, -problem.y)
    assert len(rounds) == 13


class OwnBackbone(nnx.Module):
    frozen = ("convolution",)

    def __init__(self, rngs):
        self.convolution, self.norm = nnx.Conv(3, 4, (3, 3), 2, rngs=rngs), nnx.BatchNorm(4, momentum=0.5, rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)

    def __call__(self, x):
        return self.dropout(nnx.relu(self.norm(self.convolution(x)))).reshape(len(x), -1)


def test_a_users_backbone_trains_freezes_saves_and_is_left_unchanged(tmp_path):
    (x, y), backbone = blobs(160), OwnBackbone(nnx.Rngs(0))
    before = np.array(backbone.convolution.kernel[...])
    model = paper(model=backbone, beta=1e-3).fit(x, y)
    assert model.score(*blobs(50, seed=1)) > 0.5
    assert_array_equal(backbone.convolution.kernel[...], before)
    stage_one = paper(model=backbone, beta=1e-3, method="c_mixup").fit(x, y)
    assert_array_equal(model.values_["backbone.convolution.kernel"], stage_one.values_["backbone.convolution.kernel"])
    assert not np.allclose(model.values_["head.kernel"], stage_one.values_["head.kernel"])

    backbone.convolution.kernel[...] = 0 * before
    assert (
        np.abs(
            paper(model=backbone, epochs=1, learning_rate=1e-9).fit(x, y).values_["backbone.convolution.kernel"]
        ).max()
        < 1e-6
    )

    model.save(tmp_path / "own.model")
    with pytest.raises(ValueError, match=r"load\(path, model=\.\.\.\)"):
        scr_dino.load(tmp_path / "own.model")
    assert_allclose(
        scr_dino.load(tmp_path / "own.model", model=OwnBackbone(nnx.Rngs(1))).predict(x), model.predict(x), atol=1e-6
    )


def test_the_default_forecaster_keeps_up_with_a_drifting_series():
    walk = np.cumsum(np.random.default_rng(0).normal(0.05, 1, (700, 2)), axis=0) * [1, 3] + 500
    x, y = np.lib.stride_tricks.sliding_window_view(walk[:-1], 20, axis=0).swapaxes(1, 2), walk[20:]
    model = SCRRegressor(steps=100, n_members=2, random_state=0).fit(x[:400], y[:400])
    assert np.mean((model.predict(x[400:]) - y[400:]) ** 2) < 1.2 * np.mean((x[400:, -1] - y[400:]) ** 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"recipe": "papre"}, "Did you mean 'paper'"),
        ({"method": "ft+l_stdd"}, "Did you mean 'l_std'"),
        ({"method": "erm+l_std"}, "needs mixed rows"),
        ({"method": "irm"}, "two or more domains"),
        ({"method": "rsd"}, "needs target rows"),
        ({"settings": {"epoch": 1}}, "Did you mean 'epochs'"),
        ({"batch_size": 0}, "batch_size must be a positive"),
        ({"model": "lstnet"}, "needs windows"),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        SCRRegressor(**{"recipe": "paper"} | arguments).fit(*shifted().train[:2])


def test_held_out_domains_make_the_image_default_ignore_a_misleading_colour():
    x, position = blobs(400)
    held, domain = np.arange(400) >= 360, np.arange(400) % 2
    red = np.where(domain, 1 - position[:, 0], position[:, 0])[:, None, None]
    tinted = (x[..., :1] * np.stack([red, 0 * red, 1 - red], axis=-1)).astype(np.uint8)
    model = SCRRegressor(steps=300, random_state=0).fit(tinted, position[:, 0], domain, validation=held)
    assert max(model.candidate_shares_, key=lambda pair: pair[1])[0] == {"shape_only": True}
    assert_allclose(model.predict(tinted[:5, ..., ::-1]), model.predict(tinted[:5]), atol=1e-4)


def test_the_image_default_still_sees_contrast():
    rng = np.random.default_rng(0)
    contrast = rng.uniform(0.2, 1, 300)
    x = (128 + 120 * contrast[:, None, None, None] * rng.choice([-1, 1], (300, 16, 16, 3))).astype(np.uint8)
    model = SCRRegressor(steps=300, random_state=0).fit(x[:250], contrast[:250])
    assert model.score(x[250:], contrast[250:]) > 0.8
