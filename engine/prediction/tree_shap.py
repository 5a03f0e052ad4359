"""Exact tree SHAP, in time that grows with the depth of a tree and not with its square.

For a leaf with value v, let z_j be the share of the training weight that passes its path's splits on
feature j, and o_j be 1 if the person passes them too. With f_j(t) = z_j + (o_j - z_j) t, it gives feature i

    v (o_i - z_i) * integral from 0 to 1 of the product of f_j(t) over the path's other features

The integrand is a polynomial, so Gauss-Legendre points give it exactly. One tour of a tree carries the
product down to the leaves, and their sum back up. An edge credits its feature with that sum times the change
in (o - z) / f since the feature's previous edge, which along a path adds up to the last edge's own term.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Flags, Floats, Ints, Vectors
from engine.compiled import kernel

PERSONS = 64
"""Who tour a tree together, side by side in the processor's vectors."""
LEAF = -1


class Edges(NamedTuple):
    """The edges of all trees, each before those below it. The two from a root have depth 1."""

    depth: Ints
    feature: Ints
    threshold: Vectors
    is_left: Flags
    takes_missing: Flags
    share: Floats
    """z of its feature, up to and including this edge."""
    previous: Ints
    """The depth of the last edge above it with the same feature, or 0."""
    value: Floats
    """Of the leaf that it leads to, or 0."""


class Forest:
    """Trees as XGBoost saves them in JSON."""

    def __init__(self, trees: Sequence[Mapping[str, Any]]) -> None:
        tours = [
            _tour(
                np.array(tree["left_children"], np.int64),
                np.array(tree["right_children"], np.int64),
                np.array(tree["split_indices"], np.int64),
                np.array(tree["split_conditions"], np.float32),
                np.array(tree["default_left"], np.bool_),
                np.array(tree["sum_hessian"], np.float32),
            )
            for tree in trees
        ]
        self._edges = Edges(*map(np.concatenate, zip(*(edges for edges, _ in tours), strict=True)))
        self._starts = np.cumsum([0, *(len(edges[0]) for edges, _ in tours)])
        self._orders = np.array([(most_features + 1) // 2 for _, most_features in tours])
        self._points, self._weights = np.zeros((2, self._orders.max() + 1, self._orders.max()))
        for order in set(self._orders) - {0}:
            points, weights = np.polynomial.legendre.leggauss(order)
            self._points[order, :order], self._weights[order, :order] = (points + 1) / 2, weights / 2

    def shap(self, persons: Vectors) -> Floats:
        """Return the values of persons by features. NaN is missing."""
        values = np.empty(persons.shape)
        for start in range(0, len(persons), PERSONS):
            block = np.ascontiguousarray(persons[start : start + PERSONS].T)
            found = _explain(block, self._edges, self._starts, self._orders, self._points, self._weights)
            values[start : start + PERSONS] = found.T
        return values


@kernel()
def _tour(
    lefts: Ints, rights: Ints, split_on: Ints, conditions: Vectors, default_left: Flags, cover: Vectors
) -> tuple[Edges, int]:
    """Return a tree's edges, and the most distinct features on a path. A leaf's condition is its value."""
    size = len(lefts)
    depth, feature, previous = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size, np.int64)
    is_left, takes_missing = np.zeros(size, np.bool_), np.zeros(size, np.bool_)
    threshold, share, value = np.zeros(size, np.float32), np.zeros(size), np.zeros(size)
    path, distinct, edges, most = np.zeros(size + 1, np.int64), np.zeros(size + 1, np.int64), 0, 0
    waiting = [(0, rights[0], 1), (0, lefts[0], 1)]
    while lefts[0] != LEAF and waiting:
        parent, node, deep = waiting.pop()
        path[deep], above = edges, deep - 1
        while above and feature[path[above]] != split_on[parent]:
            above -= 1
        depth[edges], feature[edges], previous[edges] = deep, split_on[parent], above
        threshold[edges], is_left[edges] = conditions[parent], node == lefts[parent]
        takes_missing[edges] = default_left[parent] == is_left[edges]
        share[edges] = (share[path[above]] if above else 1.0) * cover[node] / cover[parent]
        distinct[deep] = distinct[deep - 1] + (above == 0)
        most = max(most, distinct[deep])
        if lefts[node] == LEAF:
            value[edges] = conditions[node]
        else:
            waiting.append((node, rights[node], deep + 1))
            waiting.append((node, lefts[node], deep + 1))
        edges += 1
    return Edges(
        depth[:edges],
        feature[:edges],
        threshold[:edges],
        is_left[:edges],
        takes_missing[:edges],
        share[:edges],
        previous[:edges],
        value[:edges],
    ), most


@kernel()
def _explain(x: Vectors, edges: Edges, starts: Ints, orders: Ints, points: Floats, weights: Floats) -> Floats:
    """`x` and the result are features by persons."""
    persons, levels = x.shape[1], 1 + (edges.depth.max() if len(edges.depth) else 0)
    values, passes = np.zeros(x.shape), np.ones((levels, persons))
    down, up = np.ones((levels, points.shape[1], persons)), np.zeros((levels, points.shape[1], persons))
    path, shares = np.zeros(levels, np.int64), np.ones(levels)
    for tree, order in enumerate(orders):
        deep = 0
        for edge in range(starts[tree], starts[tree + 1] + 1):
            is_over = edge == starts[tree + 1]
            while deep >= (1 if is_over else edges.depth[edge]):  # back up, to where this edge begins
                feature, above = edges.feature[path[deep]], edges.previous[path[deep]]
                z, before = shares[deep], shares[above]
                for at in range(order):
                    t, weight = points[order, at], weights[order, at]
                    earlier = (1 - before) / (before + (1 - before) * t)
                    staying, leaving = (
                        weight * ((1 - z) / (z + (1 - z) * t) - earlier),
                        weight * (1 / (t - 1) - earlier),
                    )
                    for p in range(persons):
                        below = up[deep, at, p]
                        values[feature, p] += below * (
                            staying if passes[deep, p] else leaving * passes[above, p]
                        )
                        up[deep - 1, at, p] += below
                deep -= 1
            if is_over:
                break
            deep += 1
            feature, above, value = edges.feature[edge], edges.previous[edge], edges.value[edge]
            threshold, is_left, takes_missing = (
                edges.threshold[edge],
                edges.is_left[edge],
                edges.takes_missing[edge],
            )
            z, before = edges.share[edge], shares[above]
            path[deep], shares[deep] = edge, z
            for p in range(persons):
                own = x[feature, p]
                passes[deep, p] = passes[above, p] * (
                    takes_missing if np.isnan(own) else (own < threshold) == is_left
                )
            for at in range(order):
                t = points[order, at]
                earlier = before + (1 - before) * t
                staying, leaving, gone = (z + (1 - z) * t) / earlier, z * (1 - t) / earlier, z / before
                for p in range(persons):
                    off = leaving if passes[above, p] else gone
                    product = down[deep - 1, at, p] * (staying if passes[deep, p] else off)
                    down[deep, at, p], up[deep, at, p] = product, value * product
    return values
