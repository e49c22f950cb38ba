import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from scr_dino import ShiftRegressor, load
from shift_core.data.inputs import InputEncoder
from shift_core.data.rows import Rows
from shift_core.data.text_scoring import add_text_scores

ROWS, TRAIN = 3600, slice(3000)
DOMAIN = np.repeat([0, -1], [2980, 20])


def shops(rng):
    shop = rng.integers(0, 700, ROWS)
    return [f"shop {own}" for own in shop], rng.normal(size=700)[shop]


def reviews(rng):
    words = np.array(["".join(rng.choice(list("abcdefghiklmnoprstu"), 6)) for _ in range(300)])
    chosen = rng.integers(0, 300, (ROWS, 6))
    return [" ".join(own) for own in words[chosen]], rng.normal(size=300)[chosen].sum(axis=1) / np.sqrt(6)


def table(make, strength=1.0, seed=0):
    rng = np.random.default_rng(seed)
    texts, effect = make(rng)
    x = pd.DataFrame({"a": rng.normal(size=ROWS), "text": texts})
    return x, x.a.to_numpy() + strength * effect + 0.3 * rng.normal(size=ROWS)


def scored(x, y, **fields):
    encoder = InputEncoder.fit(x, "standard")
    return add_text_scores(encoder, x, Rows.of(encoder.transform(x), y[:, None], DOMAIN)._replace(**fields))


@pytest.mark.parametrize("make", [shops, reviews])
def test_text_carries_its_signal_through_a_saved_model_with_honest_intervals(make, tmp_path):
    x, y = table(make)
    ShiftRegressor(candidates=["ridge_pooled"], random_state=0).fit(x[TRAIN], y[TRAIN]).save(tmp_path / "m")
    model, new, truth = load(tmp_path / "m"), x[3000:], y[3000:]
    # Without the text the error is 1.04, and the noise alone gives 0.3.
    assert np.sqrt(np.mean((model.predict(new) - truth) ** 2)) < 0.55
    lower, upper = model.predict_interval(new)
    assert 0.85 < np.mean((lower < truth) & (truth < upper)) < 0.96
    assert_allclose(model.predict(new[7:8]), model.predict(new)[7:8])
    assert model.encoder_.unknown(new[:1].assign(text="zzz")).tolist() == [[False, True]]


@pytest.mark.parametrize("make", [shops, reviews])
def test_text_without_signal_adds_nothing_even_if_rows_are_entered_twice(make):
    x, y = table(make, strength=0)
    twice = np.arange(3000) // 2
    assert not scored(x[TRAIN], y[TRAIN])[0].table.scores
    assert not scored(x.iloc[twice], y[twice])[0].table.scores


def test_text_may_be_the_only_column():
    x, y = table(reviews)
    model = ShiftRegressor(candidates=["ridge_pooled"], random_state=0).fit(x[["text"]][TRAIN], (y - x.a)[TRAIN])
    assert model.score(x[["text"]][3000:], (y - x.a)[3000:]) > 0.6


def test_no_row_sees_its_own_label_and_no_target_label_is_seen(monkeypatch):
    x, y = table(shops)
    x, y = x[TRAIN], y[TRAIN]
    assert_array_equal(scored(x, np.where(DOMAIN < 0, 50, y))[1], scored(x, y)[1])
    # Replicates are found by their labels too, which would move the row to another fold.
    monkeypatch.setattr("shift_core.data.text_scoring.dependent_groups", lambda rows: rows.group)
    encoder, features = scored(x, y)
    moved, moved_features = scored(x, y + 1.5 * (np.arange(len(y)) == 5))
    assert abs(moved_features[5, 1] - features[5, 1]) < 0.01
    assert moved.transform(x)[5, 1] - encoder.transform(x)[5, 1] > 0.1


def test_a_category_that_is_the_group_says_nothing_of_a_new_group():
    x, y = table(shops)
    assert not scored(x[TRAIN], y[TRAIN], group=pd.factorize(x.text[TRAIN])[0])[0].table.scores


@pytest.mark.parametrize("pattern", ["S-{:05}", "{:032x}", "2021/{}b"])
def test_identifiers_are_not_even_tried(pattern):
    ids = pd.DataFrame({"a": range(300), "id": [pattern.format(7919 * n + 10) for n in range(300)]})
    assert not InputEncoder.fit(ids, "standard").table.categories[1].is_open
