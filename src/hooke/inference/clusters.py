"""Covariances and tests for rows that depend on each other within clusters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hooke import text
from hooke.data.groups import GroupSums, group_codes
from hooke.errors import DataError
from hooke.formula.design import Rows
from hooke.formula.model_data import ModelData
from hooke.inference.cluster_leverage import ClusterLeverage
from hooke.inference.estimate import critical_value
from hooke.inference.sandwich import Covariance, Linearization, unit_contrasts
from hooke.numeric.arrays import Array
from hooke.numeric.matrix import Matrix, product_of, sums_by_code

_FEW_CLUSTERS = 30
_WIDENING = 1.2  # of some slope's interval, for se="auto" to leave the usual errors

# For a block: columns, what multiplies each of their rows, and further values to sum as they are.
Summands = Callable[[Rows], tuple[Matrix, Array, list[Array]]]


def cluster_sums(data: ModelData, summands: Summands, width: int) -> tuple[NDArray[Any], Array]:
    """The clusters' sorted keys, and a row of sums for each."""
    column = data.design.weighting.cluster
    assert column is not None

    def work(rows: Rows) -> GroupSums:
        codes, keys = group_codes(rows.block.columns[column])
        x, scale, further = summands(rows)
        sums = x.group_sums(codes, len(keys), product_of(scale, rows.counts))
        beside = sums_by_code(codes, len(keys), np.array(further), rows.counts)
        return GroupSums([(keys, np.hstack([sums, beside.T]))])

    keys, sums = data.reduce(work, width=width).merged()
    if len(keys) < 2:
        raise DataError(f"cluster={column!r} has one value only. Errors need two clusters or more.")
    return keys, sums


def _scores(model: Linearization) -> tuple[NDArray[Any], Array, Array]:
    """Each cluster's key, score in the steady coordinates, and leverage."""

    def summands(rows: Rows) -> tuple[Matrix, Array, list[Array]]:
        local = model.linearize(rows)
        return model.basis.steady(local.x), local.scores(), [model.leverage(local)]

    keys, sums = cluster_sums(model.data, summands, model.basis.width)
    return keys, sums[:, :-1], sums[:, -1]


def likelihood_covariance(model: Linearization) -> Covariance:
    """G / (G - 1) times the sum of each cluster's squared score, for x that holds the scores."""
    _, scores, _ = _scores(model)
    groups = len(scores)
    meat = model.basis.whitened(scores.T @ scores) * groups / (groups - 1)
    found = _covariance(model, meat, groups, meat[:, :0], lambda unseen: unseen)
    return _with_caution(found, groups)


def _with_caution(usual: Covariance, groups: int) -> Covariance:
    if groups >= _FEW_CLUSTERS:
        return usual
    note = "With so few clusters they are rough, and tend to be too small."
    return replace(usual, notes=(*usual.notes, note))


@dataclass(frozen=True, eq=False)
class ClusterErrors:
    """A regression's cluster covariance, and what its joint tests must allow for."""

    covariance: Covariance
    leverage: ClusterLeverage
    expectation: Array  # of the whitened covariance, over its true value

    @classmethod
    def of(
        cls, model: Linearization, method: str, for_residual_df: bool, slopes: slice
    ) -> "ClusterErrors":
        """The usual errors (CR1 on G - 1), or for "robust" CR2 on Satterthwaite's df.

        "auto" takes as much of the second as changes the answer. With `for_residual_df`, the usual
        factor G / (G - 1) is times (n - 1) / (n - rank).
        """
        basis, n, column = model.basis, model.data.tally.n, str(model.data.design.weighting.cluster)
        keys, scores, totals = _scores(model)
        groups, directions = len(keys), unit_contrasts(model)
        leverage = ClusterLeverage.of(model, column, keys, totals, exact=method == "robust")
        factor = groups / (groups - 1) * ((n - 1) / (n - basis.rank) if for_residual_df else 1.0)
        expectation, df = factor * leverage.expectation(), leverage.df(directions)
        shares = np.sum(directions * (expectation @ directions), axis=0)
        short = np.where(shares > 0, shares, 1.0)[slopes] ** -0.5
        widening = np.max(short * critical_value(0.95, df[slopes]), initial=0.0)
        widening /= critical_value(0.95, groups - 1)
        own_df = method == "robust" or (method == "auto" and widening > _WIDENING)
        restore = method == "robust" or (own_df and short.max() > _WIDENING)
        if restore:
            restored = leverage.restored(scores[leverage.places] @ basis.steady_root)
            others = np.delete(scores, leverage.places, axis=0)
            meat = restored.T @ restored + basis.whitened(others.T @ others) * groups / (groups - 1)
            expectation = np.eye(basis.rank)
        else:
            meat = basis.whitened(scores.T @ scores) * factor
        found = _covariance(
            model, meat, groups, leverage.saturated(), lambda unseen: _exchangeable(model, unseen)
        )
        if own_df:
            notes = _about_correction(method, restore, widening)
            found = replace(
                found, df=df, roughness=leverage.roughness(), notes=(*found.notes, *notes)
            )
        else:
            found = _with_caution(found, groups)
        return cls(found, leverage, expectation)

    def shortfall(self, directions: Array) -> float:
        """The covariance's expected share of the truth, along these orthonormal directions."""
        return min(float(np.mean(np.sum(directions * (self.expectation @ directions), 0))), 1.0)


def _about_correction(method: str, restored: bool, widening: float) -> tuple[str, ...]:
    done = "They are corrected for leverage (CR2), and each" if restored else "Each"
    said = f"{done} term has its own degrees of freedom (Bell-McCaffrey)."
    if method == "robust":
        return (said,)
    reason = (
        "Some terms rest on few of the clusters, and allowing for that widens an interval by "
        f"about {widening - 1:.0%}."
    )
    return reason, said


def _covariance(
    model: Linearization,
    meat: Array,
    groups: int,
    saturated: Array,
    pooled: Callable[[Array], Array],
) -> Covariance:
    """`pooled` gives a root of the covariance, over the dispersion, where the meat shows none."""
    column = model.data.design.weighting.cluster
    notes = [
        f"They allow for dependence within each of the {text.count(groups)} values of {column}."
    ]
    values, vectors = np.linalg.eigh(meat)
    root = vectors * values.clip(min=0) ** 0.5
    # The scores span G - 1 directions if they can. One that is missing lies within one cluster.
    missing = values < 1e-9 * values.max(initial=model.dispersion)
    unseen = vectors[:, missing] if np.sum(~missing) < min(groups - 1, len(meat)) else saturated
    if unseen.size:
        filled = pooled(unseen) * model.dispersion**0.5
        root = np.asarray(np.linalg.qr(np.hstack([root, filled]).T, mode="r")).T
        notes.append(
            "What only one cluster informs, such as its own intercept, shows nothing of that "
            "dependence, so there all its rows are taken to correlate alike, which may fall short."
        )
    df = np.full(len(model.contrasts), groups - 1.0)
    return Covariance("cluster", model.dispersion, df, root, tuple(notes))


def _exchangeable(model: Linearization, directions: Array) -> Array:
    """A root of the covariance along these directions, if rows in a cluster correlate equally."""

    def summands(rows: Rows) -> tuple[Matrix, Array, list[Array]]:
        local, ones = model.linearize(rows), np.ones(rows.size)
        rooted = ones if local.weights is None else np.sqrt(local.weights)
        return model.basis.steady(local.x), rooted, [local.residuals, ones]

    _, sums = cluster_sums(model.data, summands, model.basis.width)
    totals, residuals, sizes = sums[:, :-2] @ model.basis.steady_root, sums[:, -2], sums[:, -1]
    fitted = np.sum(totals**2, axis=1)
    # The squares of the clusters' residual sums are expected to total (1 - r) apart + r together.
    apart = np.sum(sizes - fitted)
    together = np.sum(sizes * (sizes - 2 * fitted)) + np.sum((totals.T @ totals) ** 2)
    if not (together - apart > 1e-6 * sizes @ sizes and model.dispersion > 0):
        return directions
    r = np.clip((residuals @ residuals / model.dispersion - apart) / (together - apart), 0.0, 1.0)
    return np.hstack([directions * (1 - r) ** 0.5, directions @ (totals @ directions).T * r**0.5])
