"""The made-up country is a consistent register, whatever its size, and is the same on every run."""

import json
import tomllib
from collections import Counter, defaultdict
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from engine.errors import InputError
from engine.network.codes import LABELS, LAYERS
from engine.population import writing
from engine.population.country import Country
from engine.population.geography import make_geography
from engine.population.groups import cut_into_groups, records
from engine.population.keys import Keys
from engine.population.people import NOBODY
from sessions.sample import write_sample

SAMPLE_DATA = Path(__file__).parents[2] / "sample_data"
KEYS = dict.fromkeys(["id", "source", "target"], pl.String)


def read(path):
    return pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path, schema_overrides=KEYS)


def files_in(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("country"), 10_000).parent


@pytest.fixture(scope="module")
def persons(folder):
    return read(folder / "persons.csv")


@pytest.fixture(scope="module")
def ties(folder, persons):
    """The register's records, with the source's columns and the target's (`..._right`)."""
    rows = pl.read_parquet(folder / "ties" / "*.parquet")
    return rows.join(persons, left_on="source", right_on="id", how="left").join(
        persons, left_on="target", right_on="id", how="left"
    )


def pairs(ties, code):
    return set(ties.filter(relation=code).select("source", "target").rows())


def test_the_codes_and_their_layers_are_the_registers(shared):
    published = pl.read_csv(shared / "spec" / "relation_codes.csv")
    ours = [(code, number) for number, codes in enumerate(LAYERS.values(), start=1) for code in codes]
    assert ours == published.select("code", "layer").rows()
    assert len(set(LABELS.values())) == 33


def test_the_shipped_sample_is_the_country_of_10000_persons_and_seed_1(folder):
    for name in files_in(folder):
        if name.suffix == ".parquet":  # its bytes hold the version of Arrow
            assert_frame_equal(read(SAMPLE_DATA / name), read(folder / name))
        else:
            assert (SAMPLE_DATA / name).read_text() == (folder / name).read_text(), name


def test_keys_are_nine_digits_and_say_nothing_of_age_or_place(persons):
    assert persons["id"].n_unique() == 10_000
    assert persons["id"].str.contains(r"^\d{9}$").all()
    assert persons["id"].str.starts_with("0").any()
    for column in ("age", "municipality"):
        assert abs(persons.select(pl.corr(pl.col("id").rank(), pl.col(column).rank())).item()) < 0.04


def test_each_file_holds_its_layer_and_all_codes_occur(folder, ties):
    for layer, codes in LAYERS.items():
        assert set(read(folder / "ties" / f"{layer}.parquet")["relation"]) == set(codes)
    assert ties["age"].null_count() == ties["age_right"].null_count() == 0
    assert (ties["source"] != ties["target"]).all()
    assert ties.select("source", "target", "relation").is_unique().all()


def test_records_have_their_inverse_except_among_neighbours(ties):
    inverse = {301: 304, 303: 305, 310: 311, 314: 315, 317: 318, 321: 322}
    inverse |= {b: a for a, b in inverse.items()}
    for code in LABELS:
        mirrored = {(b, a) for a, b in pairs(ties, inverse.get(code, code))}
        assert (pairs(ties, code) == mirrored) == (code not in LAYERS["neighbours"]), code


def test_kin_follow_from_parents_and_partners(ties):
    def compose(*relations):
        reached = relations[0]
        for relation in relations[1:]:
            onward = defaultdict(list)
            for b, c in relation:
                onward[b].append(c)
            reached = {(a, c) for a, b in reached for c in onward[b]}
        return {(a, b) for a, b in reached if a != b}

    parent, child, partner = pairs(ties, 301), pairs(ties, 304), pairs(ties, 312) | pairs(ties, 313)
    sibling = compose(parent, child)
    cousin = compose(parent, sibling, child)
    expected = {
        302: compose(child, parent),
        303: compose(parent, parent),
        309: cousin,
        311: compose(parent, sibling),
        314: compose(partner, parent),
        316: compose(partner, sibling) | compose(sibling, partner),
        317: compose(parent, partner) - parent,
        319: compose(parent, partner, child) - sibling,
        320: compose(partner, cousin) | compose(cousin, partner),
        322: compose(parent, sibling, partner),
    }
    for code, kin in expected.items():
        assert pairs(ties, code) == kin, code

    parents = defaultdict(set)
    for person, elder in parent:
        parents[person].add(elder)
    known = {(a, b) for a, b in sibling if len(parents[a]) == len(parents[b]) == 2}
    assert pairs(ties, 306) == {(a, b) for a, b in known if parents[a] == parents[b]}
    assert pairs(ties, 307) == known - pairs(ties, 306)
    assert pairs(ties, 308) == sibling - known
    assert not partner & sibling


def test_ages_fit_the_relations(ties):
    assert ties.filter(relation=301).select(pl.col("age_right") - pl.col("age")).min().item() >= 18
    for code, (youngest, oldest) in {201: (18, 72), 501: (4, 11), 503: (12, 17), 506: (18, 99)}.items():
        assert ties.filter(relation=code)["age"].is_between(youngest, oldest).all()


def test_housemates_are_exactly_those_of_one_household_and_no_minor_lives_without_an_adult(persons, ties):
    households = persons.group_by("household").agg(pl.len(), pl.max("age"), pl.n_unique("municipality"))
    housemates = ties.filter(pl.col("relation").is_in(LAYERS["household"]))
    assert (housemates["household"] == housemates["household_right"]).all()
    assert len(housemates) == (households["len"] * (households["len"] - 1)).sum()
    assert households["age"].min() >= 18
    assert households["municipality"].max() == 1


def test_neighbours_live_in_one_municipality_but_not_together(ties):
    neighbours = ties.filter(pl.col("relation").is_in(LAYERS["neighbours"]))
    assert (neighbours["municipality"] == neighbours["municipality_right"]).all()
    assert (neighbours["household"] != neighbours["household_right"]).all()


def test_the_survey_asks_all_adults_of_its_households(folder, persons):
    survey = read(folder / "survey.csv").join(persons, on="id")
    adults = persons.filter(pl.col("age") >= 18, pl.col("household").is_in(survey["household"].implode()))
    assert sorted(survey["id"]) == sorted(adults["id"])
    assert set(survey["vote"]) == {"populist", "non_populist", "not_voted", None}
    answers = survey.group_by("household").agg(pl.n_unique("noise", "household_noise"))
    assert answers["household_noise"].max() == 1
    assert answers["noise"].max() == 2


def test_the_regions_count_their_inhabitants_and_their_shapes_surround_their_centres(folder, persons):
    regions = read(folder / "regions.csv")
    assert dict(regions.select("code", "population").rows()) == Counter(persons["municipality"])
    features = json.loads((folder / "regions.geojson").read_text())["features"]
    for feature, region in zip(features, regions.rows(named=True), strict=True):
        assert feature["properties"]["code"] == region["code"]
        x, y = (np.array(feature["geometry"]["coordinates"][0]) - (region["lon"], region["lat"])).T
        assert (x[0], y[0]) == (x[-1], y[-1])
        assert (x[:-1] * y[1:] - x[1:] * y[:-1] >= 0).all()


@given(st.sampled_from([1_000, 10_000, 300_000, 17_400_000]), st.integers(0, 10**6))
def test_the_island_and_each_province_are_in_one_piece_and_the_belt_is_scattered(persons, seed):
    geography = make_geography(persons, np.random.default_rng(seed))
    meeting = defaultdict(list)
    for municipality, ring in enumerate(geography.borders_km):
        for corner in ring.tolist():
            meeting[tuple(corner)].append(municipality)
    borders = nx.Graph((a, b) for corner in meeting.values() for a in corner for b in corner if a <= b)
    assert nx.is_connected(borders)
    for province in set(geography.provinces):
        assert nx.is_connected(borders.subgraph(np.flatnonzero(np.array(geography.provinces) == province)))
    belt = np.flatnonzero(geography.belt)
    assert nx.number_connected_components(borders.subgraph(belt)) > len(belt) / 2
    assert len(set(geography.names)) == len(borders) <= 342


@given(st.integers(0, 10**6))
def test_in_the_smallest_country_every_minor_lives_with_their_mother(seed):
    country = Country(writing.FEWEST_PERSONS, np.random.default_rng(seed))
    minors = country.people.aged(0, 17)
    mothers = country.people.mother[minors]
    assert (mothers != NOBODY).all()
    assert (country.homes.address[minors] == country.homes.address[mothers]).all()


@given(st.lists(st.integers(0, 4), max_size=200), st.integers(2, 12))
def test_groups_stay_within_a_place_and_under_their_size(places, size):
    places = np.sort(np.array(places, dtype=int))
    _, groups = cut_into_groups(np.arange(len(places)), places, size, np.random.default_rng(0))
    assert len(set(zip(groups, places, strict=True))) == len(set(groups))
    assert np.bincount(groups).max(initial=0) <= 1.5 * size + 0.5


def test_keys_keep_their_prefix_and_order():
    keys = Keys(5_000, np.random.default_rng(0), prefix="H")
    text = keys.of(keys.in_order).to_pylist()
    assert text == sorted(set(text))
    assert all(key[0] == "H" and key[1:].isdigit() and len(key) == 9 for key in text)


def test_a_large_country_has_80_ties_a_person():
    rng = np.random.default_rng(0)
    country = Country(200_000, rng)
    everyone = country.keys.in_order
    some = everyone[:10_000]
    ends = [records(layer, some, rng)[:2] for name, layer in country.layers.items() if name != "neighbours"]
    source, target, _ = records(country.layers["neighbours"], everyone, rng)  # either end may record these
    source, target = np.concatenate([*ends, (source, target), (target, source)], axis=1).astype(np.int64)
    contacts = np.unique((source * 200_000 + target)[np.isin(source, some)])
    assert 1.4e9 / 17.4e6 < len(contacts) / len(some) / 2 < 86


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_jobs_change_no_byte_and_the_seed_does(tmp_path, monkeypatch, format):
    monkeypatch.setattr(writing, "BLOCK_PERSONS", 300)
    done = []
    write_sample(tmp_path / "a", 2_000, format=format, progress=lambda *counts: done.append(counts))
    write_sample(tmp_path / "b", 2_000, format=format, jobs=3)
    write_sample(tmp_path / "c", 2_000, format=format, seed=2)
    for name in files_in(tmp_path / "a"):
        a, b, c = ((tmp_path / run / name).read_bytes() for run in "abc")
        assert a == b
        assert a != c or name.suffix == ".toml"
    assert done == sorted(set(done))
    assert done[-1] == (2_000, 2_000)


def test_blocks_and_format_do_not_change_the_ties(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "BLOCK_PERSONS", 3_000)
    write_sample(tmp_path, 10_000, format="csv")
    for layer in ("family", "work", "school", "household"):  # neighbours are drawn block by block
        whole = read(folder / "ties" / f"{layer}.parquet")
        assert_frame_equal(read(tmp_path / "ties" / f"{layer}.csv"), whole, check_dtypes=False)


def test_the_study_names_only_the_codes_that_were_written(tmp_path, monkeypatch):
    monkeypatch.setattr("engine.population.people._separate_some", lambda *_: None)
    register = tomllib.loads(write_sample(tmp_path, 1_000).read_text())["networks"]["register"]
    written = set(pl.read_parquet(tmp_path / register["ties"])["relation"])
    assert 319 not in written
    assert {code for codes in register["layers"].values() for code in codes} == written
    assert set(map(int, register["labels"])) == written


@pytest.mark.parametrize(
    ("persons", "seed", "fix"),
    [(999, 1, "1,000 to"), (30_000_001, 1, "30,000,000"), (1_000, -1, "0 or more")],
)
def test_an_impossible_request_is_refused_before_anything_is_written(tmp_path, persons, seed, fix):
    with pytest.raises(InputError, match=fix):
        write_sample(tmp_path, persons, seed=seed)
    assert not list(tmp_path.iterdir())
