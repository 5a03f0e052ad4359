"""The map: municipalities with shapes and names, provinces, the belt, and who travels where."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.random import Generator
from scipy.sparse import coo_array, csgraph
from scipy.spatial import Voronoi, distance

from engine.arrays import Flags, Floats, Ints

AREA_KM2 = 34_000
BELT_SHARE = 0.2
BELT_PULL = 12.0
"""How many times more two municipalities of the belt draw each other than their distance would have it."""

_NAME_STARTS = "Ald Bram Cor Dun Esk Fal Gar Hol Isk Jor Kel Lin Mor Nes Orm Pel Ros Sel Tor Ulv Var Wen"
_NAME_ENDS = "abeek adam edal ehaven emeer erode esand evoort iburg ikerk ilo imond ostad oveen owijk um"
_PROVINCES = "Arvenland Brelia Drevant Elmark Fenmark Golland Hadria Ister Lomark Merland Norvia Ostrand"


@dataclass(frozen=True)
class Geography:
    """One entry per municipality. Those of one province are numbered together."""

    names: list[str]
    provinces: list[str]
    centres_km: Floats
    borders_km: list[Floats]
    """Corners, counter-clockwise."""
    shares: Floats
    """The expected share of the population."""
    belt: Flags

    @property
    def codes(self) -> list[str]:
        return [f"GM{number:04d}" for number in range(1, len(self.names) + 1)]

    @property
    def areas_km2(self) -> Floats:
        rings = (border.T for border in self.borders_km)
        return np.array([(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2 for x, y in rings])

    def travel(self, decay: float, belt_pull: float = BELT_PULL) -> Floats:
        """Return the chance that someone from municipality i goes to j.

        The flow between the two is a_i a_j distance^-decay, times `belt_pull` within the belt. The factors a
        make as many arrive as leave, so that moving house keeps each municipality's size.
        """
        distance_km = distance.cdist(self.centres_km, self.centres_km)
        np.fill_diagonal(distance_km, np.sqrt(self.areas_km2) / 2)
        pull = distance_km**-decay * np.where(np.outer(self.belt, self.belt), belt_pull, 1.0)
        factors = self.shares
        for _ in range(100):
            factors = np.sqrt(factors * self.shares / (pull * factors).sum(axis=1))
        flows = pull * factors
        chances: Floats = flows / flows.sum(axis=1, keepdims=True)
        return chances


def destinations(travel: Floats, origins: Ints, rng: Generator) -> Ints:
    """Draw a municipality for each origin from its row of `travel`."""
    count = len(travel)
    # Row i's cumulative chances run from i to i + 1, so one search serves all rows.
    cells = np.searchsorted(travel.cumsum(), origins + rng.random(len(origins)))
    places: Ints = np.clip(cells - origins * count, 0, count - 1)
    return places


def make_geography(persons: int, rng: Generator) -> Geography:
    """Draw an island: 12 municipalities for 1,000 persons, 40 for 10,000, and 342 from 17 million on."""
    count = round(np.exp(np.interp(np.log(persons), np.log([1e3, 1e4, 17e6]), np.log([12, 40, 342]))))
    cells, land = _island(count, rng)
    province = _provinces(cells, land, min(12, count // 6))
    order = np.lexsort((cells.points[land, 0], province))
    land, province = land[order], province[order]

    km = np.sqrt(AREA_KM2 / (count * np.sqrt(3) / 2))
    corners = [_corners(cells, cell) for cell in land]
    south_west = np.concatenate(corners).min(axis=0)
    centres_km = (cells.points[land] - south_west) * km
    belt = _belt(centres_km, 1.6 * km, rng)
    sizes = np.where(belt, 0.9, 0.5 + rng.lognormal(-0.6, 0.9, count).clip(max=count / 12))

    names = [start + end for start, end in product(_NAME_STARTS.split(), _NAME_ENDS.split())]
    return Geography(
        names=rng.choice(names, count, replace=False).tolist(),
        provinces=[_PROVINCES.split()[number] for number in province],
        centres_km=centres_km,
        borders_km=[(ring - south_west) * km for ring in corners],
        shares=sizes / sizes.sum(),
        belt=belt,
    )


def _island(count: int, rng: Generator) -> tuple[Voronoi, Ints]:
    """Return the cells of a shaken honeycomb, and the `count` of them that lie within a wavy coast."""
    steps = np.arange(-int(np.sqrt(count)) - 4, int(np.sqrt(count)) + 5)
    column, row = (grid.ravel() for grid in np.meshgrid(steps, steps))
    points = np.column_stack([column + row % 2 / 2, row * np.sqrt(3) / 2])
    points += rng.uniform(-0.28, 0.28, points.shape)
    x, y = points.T
    angle = np.arctan2(y, x)
    coast = 1 + sum(0.3 / waves * np.sin(waves * angle + rng.uniform(0, 2 * np.pi)) for waves in (3, 4, 5))
    return Voronoi(points), np.argsort(np.hypot(x * 1.2, y) / coast, kind="stable")[:count]


def _corners(cells: Voronoi, cell: int) -> Floats:
    corners: Floats = cells.vertices[cells.regions[cells.point_region[cell]]]
    x, y = (corners - cells.points[cell]).T
    return corners[np.argsort(np.arctan2(y, x))]


def _provinces(cells: Voronoi, land: Ints, count: int) -> Ints:
    """Give each municipality to the capital that is nearest over land: provinces are then in one piece."""
    a, b = cells.ridge_points.T
    lengths = np.linalg.norm(cells.points[a] - cells.points[b], axis=1)
    borders = coo_array((lengths, (a, b)), shape=(cells.npoints, cells.npoints)).tocsr()
    over_land = csgraph.shortest_path(borders[land][:, land], directed=False)
    capitals = [0]
    while len(capitals) < count:
        capitals.append(over_land[capitals].min(axis=0).argmax())
    for _ in range(5):  # the capitals start on the coast; moving them to the middle evens out the sizes
        nearest = over_land[capitals].argmin(axis=0)
        members = (np.flatnonzero(nearest == province) for province in range(count))
        capitals = [own[(over_land[np.ix_(own, own)] ** 2).sum(axis=1).argmin()] for own in members]
    province: Ints = over_land[capitals].argmin(axis=0)
    return province


def _belt(centres_km: Floats, gap_km: float, rng: Generator) -> Flags:
    """Pick municipalities along the diagonal from south-west to north-east, at least `gap_km` apart."""
    x, y = (centres_km - centres_km.mean(axis=0)).T
    belt = np.zeros(len(x), dtype=bool)
    for candidate in np.argsort(np.abs(x - y) + rng.uniform(0, gap_km, len(x))):
        apart = np.linalg.norm(centres_km[belt] - centres_km[candidate], axis=1) >= gap_km
        belt[candidate] = apart.all() and belt.sum() < round(BELT_SHARE * len(x))
    return belt
