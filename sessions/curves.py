"""The course of a step's measures, such as its loss, in bounded memory."""

import math
from collections.abc import Mapping

MOST_POINTS = 240

Curves = dict[str, list[tuple[float, float]]]
"""By measure: the share of the work done, and the value."""


def extend(curves: Curves, share: float, measures: Mapping[str, float]) -> None:
    """Add a point to each curve. The newest point moves along until it is far enough from the one before."""
    for name, value in measures.items():
        if math.isfinite(value):
            points = curves.setdefault(name, [])
            if points and share < points[-1][0]:  # a new round
                points.clear()
            if len(points) > 1 and points[-1][0] - points[-2][0] < 1 / MOST_POINTS:
                points.pop()
            points.append((float(share), float(value)))
