"""Training a finite-width network on source and target rows."""

from dataclasses import dataclass

import numpy as np

from dino.networks import FiniteNetwork
from dino.objectives import DINOObjective, Pool, Setting
from shift_core.data.rows import Rows
from shift_core.training.loop import Members, Plan, Trained, stack_members, train
from shift_core.training.networks import functional
from shift_core.training.padding import bucket, device_rows, pad_rows


@dataclass(frozen=True)
class Schedule:
    """The paper gives none of these, so every value is ours."""

    steps: int
    learning_rate: float
    alpha: float = 1.0
    mu: float = 0.0
    weight_decay: float = 0.1
    source_rows: int = 32
    target_rows: int = 16


def fit_network(
    network: FiniteNetwork,
    start: Members,
    rows: Rows,
    held: list[np.ndarray],
    schedule: Schedule,
    rng: np.random.Generator,
    progress: bool,
) -> Trained:
    """Each member trains without the labels in its mask of `held`. With no source, the target takes its place."""
    source, target = rows.trainable & ~rows.in_target, ~rows.validation & rows.in_target
    has_target = bool(source.any() and target.any())
    adapts = has_target and schedule.alpha < 1 and all((rows.trainable & target & ~mask).any() for mask in held)
    objective = DINOObjective(
        network,
        schedule.source_rows,
        schedule.target_rows * adapts,
        has_target,
        uses_mmd=has_target and schedule.mu > 0,
    )
    x, labels = device_rows(network.pad(rows.x), np.c_[rows.y, rows.weight])
    data = x, labels[:, :-1], labels[:, -1:]

    def pool(mask: np.ndarray) -> Pool:
        positions = np.flatnonzero(mask) if mask.any() else np.zeros(1, int)
        return Pool(pad_rows(positions, bucket(len(data[0]))), np.asarray(len(positions)))

    plan = Plan.for_steps(schedule.steps, 100, functional.is_convolutional(network), "DINO", progress)
    numbers = (schedule.alpha if adapts else 1, schedule.mu, schedule.learning_rate, schedule.weight_decay, plan.steps)
    settings = [
        Setting(
            pool((source if source.any() else rows.trainable) & ~mask),
            pool(rows.trainable & target & ~mask),
            pool(target),
            *(np.asarray(number, np.float32) for number in numbers),
        )
        for mask in held
    ]
    return train(objective, start, data, stack_members(settings), int(rng.integers(2**31)), plan)
