"""Learning text scores from the labels, without letting any row see its own."""

from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
from scipy import sparse

from shift_core.data.categories import Categories
from shift_core.data.groups import dependent_groups
from shift_core.data.inputs import InputEncoder, check_usable
from shift_core.data.rows import Rows
from shift_core.data.schema.cells import GAP_WORDS
from shift_core.data.tables import Table
from shift_core.data.text_scores import GRAM_LENGTHS, MAX_CHARACTERS, TextScores, token_matrix, unit_rows

FOLDS = 5
MIN_FLAG_FRACTION = 0.01
PENALTIES = (0.25, 1.0, 4.0, 16.0)
MIN_LABELS, MAX_TEXTS, MAX_TOKENS, MAX_OUTPUTS, MAX_OTHER_FEATURES = 50, 30_000, 30_000, 16, 300
# A score is kept if its held-out correlation with what the other columns leave is this many standard errors.
MIN_SIGNIFICANCE = 3.0


def add_text_scores(encoder: InputEncoder, X: Table, rows: Rows) -> tuple[InputEncoder, np.ndarray]:
    """The encoder with a score for each text column that has too many values for flags, and `rows.x` with them.

    Scores are learned from the source's labels if it has enough, since the target's are about to be held out.
    Each of those rows gets the score of a fit without its fold, so that it is no better than a new row's will be.
    """
    table = encoder.table
    if table is None or not any(own.is_open for own in table.categories.values()):
        return encoder, rows.x
    known = ~np.isnan(rows.y) & ~rows.validation[:, None]
    in_source = known & ~rows.in_target[:, None]
    y = np.where(in_source if in_source.any(axis=1).sum() >= MIN_LABELS else known, rows.y, np.nan)[:, :MAX_OUTPUTS]
    frame = table.typed(X)
    words = {position: own.words(frame.iloc[:, position]) for position, own in table.categories.items() if own.is_open}
    # With nothing but text, that is where copies of a row show.
    telling = rows.x if rows.x.shape[1] else np.column_stack([pd.factorize(own)[0] for own in words.values()])
    group = dependent_groups(rows._replace(x=telling.astype(float, copy=False), y=y))
    scores, columns = {}, []
    for position, cells in words.items():
        others = rows.x[:, table.origin != position]
        residuals = np.column_stack([_unexplained(others, own, rows.domain) for own in y.T])
        if learned := _learn(table.categories[position], cells, residuals, group):
            scores[position], values = learned
            columns.append(values)
    added, at = np.hstack([rows.x[:, :0], *columns]), table.n_continuous
    check_usable(rows.x.shape[1] + added.shape[1])
    categories, kept = dict(table.categories), np.ones(rows.x.shape[1], bool)
    is_unscored = known.any(axis=1) & np.isnan(y).all(axis=1)
    for position in scores:
        own = categories[position]
        is_needed = _needed_flags(own, words[position], is_unscored)
        categories[position] = replace(own, levels=list(compress(own.levels, is_needed)))
        kept[table.origin == position] = is_needed
    centre, gain, x = added.mean(axis=0), 1 / added.std(axis=0), rows.x[:, kept]
    encoder = replace(
        encoder,
        table=replace(table, scores=scores, categories=categories),
        centre=np.insert(encoder.centre[kept], at, centre),
        gain=np.insert(encoder.gain[kept], at, gain),
    )
    return encoder, np.hstack([x[:, :at], (added - centre) * gain, x[:, at:]])


def _needed_flags(categories: Categories, words: pd.Series, is_unscored: np.ndarray) -> np.ndarray:
    """The score stands in for rare flags, unless they mark labels that it has not seen or a word like None."""
    codes = categories.codes(words) + 1
    counts, unscored = (np.bincount(own, minlength=len(categories) + 1)[1:] for own in (codes, codes[is_unscored]))
    return (counts >= MIN_FLAG_FRACTION * len(words)) | (unscored > 1) | pd.Index(categories.levels).isin(GAP_WORDS)


def _unexplained(x: np.ndarray, y: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """What each domain's level and a ridge regression leave of the labels, with its outer hundredths cut back."""
    residuals, known = np.full(len(y), np.nan), ~np.isnan(y)
    if known.sum() < MIN_LABELS:
        return residuals
    both = pd.DataFrame(np.c_[y[known], x[known, :: 1 + x.shape[1] // MAX_OTHER_FEATURES].clip(-5, 5)])
    centred = (both - both.groupby(domain[known]).transform("mean")).to_numpy()
    y, x = centred[:, 0], centred[:, 1:]
    left = y - x @ np.linalg.solve(x.T @ x + x.shape[1] * np.eye(x.shape[1]), x.T @ y)
    left = left.clip(*np.quantile(left, [0.01, 0.99]))
    residuals[known] = left - left.mean()
    return residuals


def _learn(
    categories: Categories, words: pd.Series, residuals: np.ndarray, group: np.ndarray
) -> tuple[TextScores, np.ndarray] | None:
    """The scores that pass, and their values for these rows."""
    lengths = GRAM_LENGTHS if categories.is_free_text else ()
    used = np.flatnonzero(~np.isnan(residuals).all(axis=1))
    used = used[:: 1 + len(used) // MAX_TEXTS] if lengths else used
    if len(used) < MIN_LABELS:
        return None
    present, tokens = token_matrix(words.iloc[used], lengths, MAX_CHARACTERS)
    counts = present.sum(axis=0)
    kept = np.argsort(-counts, kind="stable")[: min(np.sum(counts > 1), MAX_TOKENS) if lengths else None]
    rarity = np.log1p(len(used) / counts[kept]).astype(np.float32)
    design = unit_rows(present[:, kept], rarity)
    _, first, member = np.unique(group[used], return_index=True, return_inverse=True)
    fold = np.random.default_rng(0).permutation(len(used))[first[member]] % FOLDS
    weights, held_out = [], []
    for own in residuals[used].T if len(kept) else ():
        known = np.flatnonzero(~np.isnan(own))
        if fitted := _cross_fit(design[known], own[known], fold[known]):
            weights.append(fitted[0])
            held_out.append((used[known], fitted[1]))
    if not weights:
        return None
    scores = TextScores([tokens[n] for n in kept], lengths, MAX_CHARACTERS, rarity, np.array(weights, np.float32).T)
    values = scores(words)
    for column, (positions, own) in enumerate(held_out):
        values[positions, column] = own
    return scores, values


def _cross_fit(design: sparse.csr_array, y: np.ndarray, fold: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Ridge weights and each row's held-out prediction, if those beat chance."""
    from sklearn.linear_model import ridge_regression

    def fit(rows: np.ndarray, penalty: float) -> np.ndarray:
        return ridge_regression(design[rows], y[rows], penalty, solver="sparse_cg", tol=1e-3)

    folds = [fold == number for number in np.unique(fold)]
    if len(folds) < 2 or len(y) < MIN_LABELS:
        return None
    errors = [np.mean((design[folds[0]] @ fit(~folds[0], own) - y[folds[0]]) ** 2) for own in PENALTIES]
    penalty = PENALTIES[int(np.argmin(errors))]
    weights, held_out = [fit(~test, penalty) for test in folds], np.empty(len(y))
    for test, own in zip(folds, weights, strict=True):
        held_out[test] = design[test] @ own
    products = (held_out - held_out.mean()) * (y - y.mean())
    # Each pair of like rows counts twice, once for either row, which doubles the variance.
    is_significant = products.sum() > MIN_SIGNIFICANCE * np.sqrt(2 * np.sum(products**2))
    return (np.mean(weights, axis=0), held_out) if is_significant else None
