"""Padded columns and spare draws change nothing but which compiled program runs."""

from dataclasses import dataclass

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

from scr_jax.network import Network
from shift_core.training.loop import Members, Plan, train
from shift_core.training.padding import column_bucket


def test_columns_take_a_few_sizes():
    sizes = [column_bucket(columns) for columns in range(1, 385)]
    assert sorted(set(sizes)) == [8, 16, 32, 64, 128, 256, 384]
    assert all(size >= columns for columns, size in enumerate(sizes, 1))


@pytest.mark.parametrize("model", ["mlp", "wave_mlp"])
def test_a_network_ignores_its_padding_and_starts_on_the_real_scale(model):
    x = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32)
    network = Network.for_rows(model, {}, x, 1, False)
    assert network == Network.for_rows(model, {}, np.zeros((5, 7)), 1, False)
    params, statistics = network.initialise(np.array([0]), None, x.shape[1:])
    name = next(name for name in params if name.endswith("layers.0.kernel"))
    is_padding = np.arange(params[name].shape[1]) % 8 >= 3
    assert_allclose(np.abs(params[name]).max(), np.sum(~is_padding) ** -0.5, rtol=0.02)
    changed = params | {name: params[name] + is_padding[:, None]}
    assert_allclose(*(network.predict(own | statistics, x) for own in (params, changed)), atol=1e-6)


@dataclass(frozen=True)
class Descent:
    def optimiser(self, setting):
        return optax.sgd(0.01)

    @staticmethod
    def draw(data, setting, key, steps):
        return jax.numpy.arange(steps)

    def terms(self, params, state, data, setting, draw):
        return {"square": params**2}, state


@pytest.mark.parametrize("steps", [5, 23])
def test_a_round_takes_exactly_its_steps(steps):
    start = Members(np.array([1, 2], np.float32), ())
    members, history = train(Descent(), start, (), np.zeros(2), 0, Plan(2, steps))
    assert_allclose(members.params, start.params * 0.98 ** (2 * steps), rtol=1e-5)
    assert_allclose(history["square"][0], (0.98 ** (2 * np.arange(2 * steps))).reshape(2, -1).mean(axis=1), rtol=1e-5)
