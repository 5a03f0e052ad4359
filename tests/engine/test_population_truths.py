"""What is planted in the made-up country is there, measured without the product's own methods."""

import tomllib

import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from engine.population.country import Country
from engine.population.groups import records
from engine.population.traits import POPULIST, UNKNOWN_EDUCATION
from engine.population.writing import write_country

SEEDS = [1, 2, 3]


@pytest.fixture(scope="module", params=SEEDS)
def country(request):
    return Country(10_000, np.random.default_rng(request.param))


def ties_of(country, layer):
    return records(country.layers[layer], country.keys.in_order, np.random.default_rng(0))


def test_the_true_education_predicts_the_vote_far_better_than_the_recorded_one(country):
    recorded = country.traits.recorded_education
    known = (country.people.age >= 25) & (recorded != UNKNOWN_EDUCATION)
    populist = country.traits.vote[known] == POPULIST
    by_record = roc_auc_score(populist, -recorded[known])
    assert 0.6 < by_record < roc_auc_score(populist, -country.people.education[known]) - 0.08


def test_education_shapes_work_and_school_but_not_who_is_a_neighbour(country):
    def likeness(layer):
        source, target, _ = ties_of(country, layer)
        return np.corrcoef(country.people.education[source], country.people.education[target])[0, 1]

    assert likeness("work") > 0.65
    assert likeness("school") > 0.35  # children's classes and colleges take all sorts
    assert abs(likeness("neighbours")) < 0.05


def test_university_and_vocational_ties_join_the_least_and_the_most_populist_voters(country):
    source, _, code = map(
        np.concatenate, zip(*(ties_of(country, name) for name in country.layers), strict=True)
    )
    ties = pl.DataFrame({"code": code, "populist": country.traits.vote[source] == POPULIST})
    ranked = ties.filter(country.people.age[source] >= 18).group_by("code").mean().sort("populist")["code"]
    assert (ranked[0], ranked[-1]) == (506, 504)


def connectivity(ties, persons, regions):
    """Return each pair of regions with its Count, SCI and DSCI, and its bin of distance."""
    homes = pl.read_csv(persons, infer_schema=False).select("id", code="municipality")
    places = regions.select("code", "x", "y").join(homes["code"].value_counts(name="n"), on="code")
    ends = (
        pl.read_parquet(ties)
        .select(a=pl.min_horizontal("source", "target"), b=pl.max_horizontal("source", "target"))
        .unique()
        .join(homes, left_on="a", right_on="id")
        .join(homes, left_on="b", right_on="id")
    )
    counts = ends.group_by(
        pl.min_horizontal("code", "code_right").alias("code"),
        pl.max_horizontal("code", "code_right").alias("code_right"),
    ).len("count")
    metres = ((pl.col("x") - pl.col("x_right")) ** 2 + (pl.col("y") - pl.col("y_right")) ** 2).sqrt()
    return (
        places.join(places, how="cross")
        .filter(pl.col("code") < pl.col("code_right"))
        .join(counts, on=["code", "code_right"], how="left")
        .fill_null(0)
        .with_columns(metres=metres, sci=pl.col("count") / pl.col("n") / pl.col("n_right"))
        .sort("metres", "code", "code_right")
        .with_columns(bin=pl.int_range(pl.len()) // 20)
        .with_columns(dsci=pl.col("sci") / pl.mean("sci").over("bin"))
    )


@pytest.fixture(scope="module", params=SEEDS)
def networks(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("country")
    write_country(folder, 10_000, seed=request.param)
    regions = pl.read_csv(folder / "regions.csv")
    return (
        connectivity(folder / "ties" / "*.parquet", folder / "persons.csv", regions),
        connectivity(folder / "online_ties.parquet", folder / "online_users.csv", regions),
        set(tomllib.loads((folder / "truths.toml").read_text())["regions"]["belt"]),
    )


def test_online_ties_decay_more_slowly(networks):
    def exponent(pairs):
        bins = pairs.group_by("bin").agg(pl.mean("metres", "sci").log())
        return np.polyfit(bins["metres"], bins["sci"], 1)[0]

    register, online, _ = networks
    assert exponent(register) + 0.3 < exponent(online) < -0.5


def test_dsci_finds_the_belt_and_count_does_not(networks):
    *both, belt = networks

    def best_overlap(pairs, weight):
        graph = nx.Graph()
        graph.add_weighted_edges_from(pairs.select("code", "code_right", weight).rows())
        return max(
            len(belt & found) / len(belt | found) for found in nx.community.louvain_communities(graph, seed=0)
        )

    for pairs in both:
        assert best_overlap(pairs, "dsci") >= 0.7
        assert best_overlap(pairs, "count") < 0.5
