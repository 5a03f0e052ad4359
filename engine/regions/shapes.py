"""Outlines of regions, from GeoJSON."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from engine.arrays import Floats
from engine.errors import InputError, choose_from
from engine.reading.keys import as_labels, respelled_regions
from engine.reading.text import whole_text

GRID = 4000
"""Outlines are rounded to this many steps across the map, which is finer than any figure."""


@dataclass(frozen=True)
class Shapes:
    outlines: pl.DataFrame
    """region, ring, x, y: closed rings in a plane where both axes have one scale. Holes are rings too."""
    centroids: pl.DataFrame
    """region, x, y, in the file's own units."""
    in_degrees: bool


def read_shapes(path: Path, codes: pl.Series, key: str | None = None) -> Shapes:
    """Read the shapes of the regions `codes`. By default `key` is the property that matches most of them."""
    try:
        features = json.loads(whole_text(path))["features"]
        names = [{"id": feature.get("id"), **(feature.get("properties") or {})} for feature in features]
        polygons = [list(_rings(feature.get("geometry") or {})) for feature in features]
    except (ValueError, KeyError, TypeError, AttributeError, IndexError):
        raise InputError(
            f"{path} is not a GeoJSON collection of polygons.",
            "save the shapes as a GeoJSON FeatureCollection.",
        ) from None
    properties = list(dict.fromkeys(name for feature in names for name in feature))
    if key is not None and key not in properties:
        raise InputError(f'{path} has no property "{key}" (regions.shape_id).', choose_from(key, properties))
    options = [
        as_labels(pl.Series([str(f.get(name)) for f in names])) for name in ([key] if key else properties)
    ]
    respelled = [respelled_regions(option, codes) for option in options]
    # An exact match counts twice, so that row numbers 1, 2, 3 lose to the codes GM0001, GM0002, GM0003.
    matches = [
        sum(int(codes.is_in(s.implode()).sum()) for s in pair)
        for pair in zip(options, respelled, strict=True)
    ]
    regions = respelled[matches.index(max(matches))] if matches else pl.Series(dtype=pl.String)
    known = set(codes)
    rings = [
        (code, *ring) for code, own in zip(regions, polygons, strict=True) if code in known for ring in own
    ]
    if not rings:
        raise InputError(
            f"No polygon in {path} has the code of a region.",
            "name the property with the codes as regions.shape_id.",
        )
    return _projected(rings)


def _rings(geometry: dict[str, Any]) -> Iterator[tuple[Floats, int]]:
    """Yield each ring, closed, with 1 for an outer one and -1 for a hole."""
    for part in geometry.get("geometries", []):
        yield from _rings(part)
    kind = geometry.get("type")
    if kind in ("Polygon", "MultiPolygon"):
        for polygon in [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]:
            for number, ring in enumerate(polygon):
                yield np.array([*ring, ring[0]], np.float64)[:, [0, 1]], -1 if number else 1


def _projected(rings: list[tuple[str, Floats, int]]) -> Shapes:
    points = np.concatenate([ring for _, ring, _ in rings])
    in_degrees = bool((np.abs(points) <= (180, 90)).all())
    points[:, 0] *= np.cos(np.radians(points[:, 1].mean())) if in_degrees else 1
    points = np.round((points - points.min(axis=0)) / (np.ptp(points, axis=0).max() or 1) * GRID)
    number = np.repeat(np.arange(len(rings)), [len(ring) for _, ring, _ in rings])
    regions = pl.Series([code for code, _, _ in rings])
    outlines = pl.DataFrame(
        {"region": regions.gather(number), "ring": number, "x": points[:, 0], "y": points[:, 1]}
    )
    moves = pl.any_horizontal(pl.col("ring", "x", "y").diff().ne_missing(0))

    pieces = pl.DataFrame(
        [_centroid(ring, sign) for _, ring, sign in rings], ["area", "x", "y"], orient="row"
    )
    centroids = pieces.group_by(region=regions, maintain_order=True).agg(
        (pl.col("x", "y") * pl.col("area")).sum() / pl.col("area").sum()
    )
    return Shapes(outlines.filter(moves), centroids.fill_nan(None), in_degrees)


def _centroid(ring: Floats, sign: int) -> tuple[float, float, float]:
    """Return the area, negative for a hole, and the centre of gravity, by the shoelace formula."""
    start, end = ring[:-1] - ring[0], ring[1:] - ring[0]
    cross = start[:, 0] * end[:, 1] - end[:, 0] * start[:, 1]
    x, y = ring[0] + ((start + end) * cross[:, None]).sum(axis=0) / (3 * cross.sum() or 1)
    return sign * abs(float(cross.sum())) / 2, float(x), float(y)
