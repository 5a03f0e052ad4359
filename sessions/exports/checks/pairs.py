"""Pairs of regions: which may leave, and each network as it then looks."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from engine.arrays import Floats
from engine.disclosure.counting import BUCKETS
from engine.disclosure.decision import as_cells
from engine.disclosure.pairs import as_pairs, tally_pairs
from engine.disclosure.primary import rounded, too_few
from engine.disclosure.secondary import pooled
from engine.disclosure.tally import SKETCH, as_tie_counts, marks_of
from engine.network.store import open_network
from engine.regions.codes import COMBINED
from engine.regions.connectivity import weigh
from sessions.exports.checks.ties import ALL, LAYER, tie_counts
from sessions.exports.desk import TALLY, Desk, given
from sessions.exports.sheet import named
from sessions.stages.connectivity import Weighted
from sessions.stages.networks import Layers, layers_of
from sessions.stages.people import KEYS
from sessions.stages.region_table import NAMES
from sessions.stages.regions import POPULATION, homes_in
from sessions.steps import Job, Output, Step, table_file, task

HOME, AWAY = pl.col("home"), pl.col("away")
ENDS = pl.min_horizontal(HOME, AWAY), pl.max_horizontal(HOME, AWAY)
MANY_PAIRS = 5
OF_LAYER = named("network", "layer")
OF_PAIR, IN_BIN = named(OF_LAYER, *ENDS), named(OF_LAYER, "bin")
ABOUT = {"network": str, "layer": str, "source": str, "target": str, "ties": float, "place": int, "bin": int}


@dataclass(frozen=True)
class Released(Weighted):
    """A network with only the pairs that leave. What the study's tasks make of it adds nothing to them."""

    digest: str
    counts: Mapping[str, Floats] = field(compare=False)
    population: Floats = field(compare=False)
    bin_means: Mapping[str, Floats] = field(compare=False)
    """The mean SCI of each bin of distance, by layer; NaN where it is hidden."""

    def weights(self, weighting: str, layer: str = COMBINED, *, at_most: bool = False) -> Floats:
        distances = self.distances()
        if weighting != "dsci" or distances is None:
            return weigh(self.counts[layer], self.population, distances, weighting)
        means = self.bin_means[layer]
        return self.weights("sci", layer) / np.where(means > 0, means, np.nan)[distances.bins]


@task("regions", version=1)
def count_pairs(
    job: Job,
    *,
    ties: Output,
    persons: Output,
    homes: Output,
    layers: Layers,
    kept: Sequence[str],
    names: Sequence[str],
) -> None:
    """`names` are the combined layer, the union of those `kept`, and any that are also taken apart."""
    network = open_network(ties.folder)
    members = layers_of(network.relations, layers, "")
    groups = [
        [relation for layer in kept for relation in members[layer]],
        *(members[name] for name in names[1:]),
    ]
    marks, regions = marks_of(ties.frame(KEYS)["key"]), len(np.load(homes.path(POPULATION)))
    sides = tally_pairs(
        network, marks, homes_in(ties, persons, homes), regions, groups, jobs=job.cores, progress=job.progress
    )
    job.save(
        TALLY,
        as_tie_counts(sides).with_columns(layer=pl.lit(pl.Series(names)).gather(pl.col("layer"))),
    )


def weighings(desk: Desk) -> dict[str, Step]:
    """Return the step that weighs each network that may leave: those of ties, and public flows."""
    steps = {str(step.labels["network"]): step for step in desk.steps("decay", finished=False)}
    return {name: step for name, step in steps.items() if name not in private_flows(desk)}


def private_flows(desk: Desk) -> list[str]:
    return [name for name, flows in desk.study.flow_networks.items() if not flows.public]


def _sides(desk: Desk, name: str, weighted: Weighted) -> pl.DataFrame:
    aggregated, names = weighted.network.step, weighted.layers()
    summary = table_file("region_networks")
    call = count_pairs(
        **{key: given(aggregated)[key] for key in ("ties", "persons", "homes", "layers")},
        kept=names[1:] or [aggregated.output(summary).frame(summary)["layers"].item()],
        names=names,
    )
    sides, used = desk.count(f"the pairs of regions in {name}", call).frame(TALLY), weighted.used().tolist()
    return sides.filter(HOME.is_in(used), AWAY.is_in(used)).with_columns(network=pl.lit(name))


def _pairs(sides: pl.DataFrame, weighted: Weighted, codes: pl.Series) -> pl.DataFrame:
    """A pair's `place` is that in the arrays of weights."""
    pairs, used, distances = as_pairs(sides, "network", "layer"), weighted.used(), weighted.distances()
    first, second = (np.searchsorted(used, pairs[end].to_numpy()) for end in ("home", "away"))
    places = first * (2 * len(used) - first - 1) // 2 + second - first - 1
    return pairs.with_columns(
        source=codes.gather(pairs["home"]),
        target=codes.gather(pairs["away"]),
        place=places,
        bin=distances.bins[places] if distances else pl.lit(None, pl.Int64),
    )


def _bins(pairs: pl.DataFrame, sides: pl.DataFrame) -> pl.DataFrame:
    """Return a cell for the ties of each bin of distance, which DSCI gives away."""
    pairs = pairs.drop_nulls("bin").with_columns(sum=IN_BIN, part="key").sort("sum", maintain_order=True)
    bins = pairs.group_by("sum", maintain_order=True).agg(
        pl.first("network", "layer", "bin"), pl.sum("total"), size=pl.len()
    )
    sketches = np.zeros((bins.height, BUCKETS), np.uint32)
    np.add.at(sketches, np.arange(bins.height).repeat(bins["size"]), pairs["sketch"].to_numpy())
    bins = bins.join(pooled(pairs, sides.rename({"key": "cell"})), on="sum", maintain_order="left")
    return bins.rename({"sum": "key"}).with_columns(
        pl.Series("sketch", sketches, SKETCH), statistic=named(pl.lit("ties in bin"), "bin")
    )


def _layers(desk: Desk, pairs: pl.DataFrame, inside: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the layers whose ties are nearly all in the pairs, and the rest of each.

    The ties inside regions never leave, so with enough of those a layer's total tells nothing of its pairs.
    """
    about = ["network", "layer"]
    totals = as_cells(tie_counts(desk, LAYER), tie_counts(desk, ALL).with_columns(layer=pl.lit(COMBINED)))
    totals = totals.join(pairs.group_by(about).agg(between=pl.sum("ties")), on=about, maintain_order="left")
    totals = totals.join(
        inside.group_by(about).agg(inside=pl.sum("persons")), on=about, how="left", maintain_order="left"
    )
    totals = totals.with_columns(pl.col("inside").fill_null(1)).filter(
        pl.col("inside") < desk.rules.min_persons
    )
    rest = totals.filter(pl.col("ties") > pl.col("between"))
    return (
        totals.select(*about, "persons", "rule", key=OF_LAYER),
        rest.select(*about, persons="inside", key=named(OF_LAYER, pl.lit("rest"))),
    )


def pair_cells(desk: Desk) -> pl.DataFrame:
    """Return the cells of the pairs with ties, and those of the bins, which have no `place`."""
    all_sides, all_pairs = [], []
    for name, step in weighings(desk).items():
        if name in desk.study.tie_networks:
            weighted, codes = given(step)["weighted"], given(step)["regions"].frame(NAMES)["region"]
            all_sides.append(sides := _sides(desk, name, weighted))
            all_pairs.append(_pairs(sides.filter(HOME != AWAY), weighted, codes))
    if not any(pairs.height for pairs in all_pairs):
        return as_cells(pl.Schema(ABOUT).to_frame())
    ends, sides = (pl.col("source"), pl.col("target")), pl.concat(all_sides)
    pairs = pl.concat(all_pairs).drop("sum").sort(pl.col("layer") != COMBINED, maintain_order=True)
    pairs = pairs.with_columns(
        key=OF_PAIR,
        statistic=named(pl.lit("ties between"), pl.min_horizontal(ends), pl.max_horizontal(ends)),
        rule=too_few(pl.col("fewest"), desk.rules),
        origin="network",
    )
    layers, rest = _layers(desk, pairs, sides.filter(HOME == AWAY))
    sides = sides.filter(HOME != AWAY).select("persons", "largest", "second", key=OF_PAIR, side=HOME)
    bins, apart = _bins(pairs, sides), pl.col("layer") != COMBINED
    of_layers = as_cells(bins, pairs.filter(pl.col("bin").is_null()), rest)
    sums = [
        (pairs.drop_nulls("bin"), IN_BIN, "pairs"),
        (pairs.filter(apart), named("network", pl.lit(COMBINED), *ENDS), "layers"),
        (bins.filter(apart), named("network", pl.lit(COMBINED), "bin"), "layers"),
        (
            of_layers.join(layers, on=["network", "layer"], how="semi", maintain_order="left"),
            OF_LAYER,
            "bins",
        ),
    ]
    parts = [rows.select(sum=named(whole, pl.lit(of)), whole=whole, part="key") for rows, whole, of in sums]
    anywhere = as_cells(bins, rest).select("persons", "largest", "second", "key", side=pl.lit(-1, pl.Int64))
    cells = desk.decide(as_cells(pairs, bins, layers, rest), pl.concat(parts), pl.concat([sides, anywhere]))
    return cells.head(pairs.height + bins.height)


def released_networks(desk: Desk) -> dict[str, Weighted]:
    """A network in which nothing is hidden or rounded is the study's own, so nothing is computed again."""
    networks = {}
    for name, step in weighings(desk).items():
        weighted, cells = given(step)["weighted"], desk.once(pair_cells).filter(network=name)
        is_changed = cells["rule"].count() or (cells.height and desk.rules.round_to > 1)
        networks[name] = _released(desk, weighted, cells) if is_changed else weighted
    return networks


def _released(desk: Desk, weighted: Weighted, cells: pl.DataFrame) -> Released:
    people = np.maximum(_rounded(desk, np.load(weighted.network.path(POPULATION))[weighted.used()]), 1)
    possible = np.outer(people, people)[np.triu_indices(len(people), 1)]
    counts, means, distances = {}, {}, weighted.distances()
    for layer in weighted.layers():
        own, true = cells.filter(layer=layer), weighted.weights("count", layer)
        is_shown = np.zeros(len(true), np.bool_)
        is_shown[own.filter(pl.col("rule").is_null())["place"].drop_nulls().to_numpy()] = True
        counts[layer] = np.where(is_shown, _rounded(desk, true), 0)
        if distances:
            others = pl.DataFrame({"bin": distances.bins, "ties": true, "possible": possible}).filter(
                ~is_shown
            )
            sums = _blurred_sci(desk, others)
            total = np.bincount(distances.bins, counts[layer] / possible)
            total[sums["bin"]] += sums["sci"].to_numpy()
            total[own.filter(pl.col("place").is_null()).drop_nulls("rule")["bin"]] = np.nan
            means[layer] = total / np.bincount(distances.bins)
    digest = hashlib.sha256(np.concatenate([people, *counts.values(), *means.values()]).tobytes()).hexdigest()
    return Released(weighted.network, weighted.pairs, digest, counts, people, means)


def _blurred_sci(desk: Desk, pairs: pl.DataFrame) -> pl.DataFrame:
    """Return for each bin the summed SCI of the pairs that do not leave, in a form that hides their counts.

    The true sum weighs each small count by its own public populations, so its digits would tell them all.
    Of many pairs, none of them dominant, it keeps two digits. Others are pooled: each gets the SCI of their
    ties taken together.
    """
    ties, sci = pl.col("ties"), pl.col("ties") / pl.col("possible")
    are_many = ((ties > 0).sum() >= MANY_PAIRS) & (2 * sci.max() <= sci.sum())
    together = pl.len() * rounded(ties.sum(), desk.rules) / pl.sum("possible")
    return pairs.group_by("bin").agg(
        sci=pl.when(are_many).then(sci.sum().round_sig_figs(2)).otherwise(together)
    )


def _rounded(desk: Desk, counts: Floats) -> Floats:
    return pl.select(rounded(pl.lit(pl.Series(counts)), desk.rules)).to_series().to_numpy()
