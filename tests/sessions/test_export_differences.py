"""Where a release is not the stored result it says so, and what it leaves out does not follow from it."""

import shutil

import numpy as np
import polars as pl
import pytest
from hamlets import key, write_hamlets
from town import edit, edit_table

import tiescope
from sessions.exports.declarations import DECLARED
from sessions.exports.exporting import export
from sessions.exports.release import HIDDEN_LABEL, read_release
from tui.report.catalogue import exhibits_of
from tui.report.findings import released_findings
from tui.report.methods import methods
from tui.report.release import Release, notes_on

TINY = 4


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """One person with many ties has no vector, three have the most children, and a region is tiny."""
    folder = tmp_path_factory.mktemp("hamlets")
    path, rng, row = write_hamlets(folder, 10), np.random.default_rng(0), pl.int_range(pl.len())
    count = pl.read_csv(folder / "persons.csv").height
    edit_table(
        folder / "persons.csv",
        children=pl.when(row.is_between(20, 22)).then(3).otherwise(row % 3),
        age=pl.Series(rng.integers(18, 90, count)),
        region=pl.when(row.is_between(30, 29 + TINY))
        .then(pl.lit("R7"))
        .otherwise(pl.col("region").replace("R7", "R6")),
    )
    ties = pl.read_csv(folder / "ties.csv", infer_schema=False).filter(pl.col("relation") != "darts")
    ties.write_csv(folder / "ties.csv")
    ties.filter(relation="work").sample(fraction=0.7, seed=0).write_csv(folder / "online.csv")
    keys = pl.Series("id", [key(number) for number in range(count) if number != 50])
    vectors = pl.DataFrame(rng.normal(size=(len(keys), 3)), ["d0", "d1", "d2"])
    vectors.with_columns(keys).write_csv(folder / "vectors.csv")
    edit(path, ', "darts"', "")
    edit(path, '"children", "income"', '"children", "age"')
    edit(path, "dimension = 4\nnum_walks = 5", 'file = "vectors.csv"\nnetworks = "hamlets"')
    more = '[explain]\nsecond_best = true\n[networks.online]\nties = "online.csv"\nlink = false\n'
    path.write_text(path.read_text() + more)
    (opened := tiescope.open(path)).run(progress=False, jobs=1)
    return opened


@pytest.fixture(scope="module")
def made(study):
    request = export(study, study.path.parent / "request", jobs=1)
    shutil.rmtree(request.record)
    return request


@pytest.fixture(scope="module")
def tables(made):
    return read_release(made.folder)


def test_a_released_number_is_the_stored_one_or_the_release_says_why_not(study, made, tables):
    noted = {name for name in tables if notes_on(Release.of(tables).tables, name)}
    reasons = {checked.table: checked.reasons for checked in made.tables}
    readme = " ".join((made.folder / "release" / "README.txt").read_text().split())
    for name, note in tables["study"].filter(section="notes").select("key", "value").rows():
        assert note in reasons[name]
        assert note in readme
    changed, results = set(), study.results()
    for name in DECLARED.keys() & tables.keys():
        for column in tables[name].select(pl.selectors.numeric()):
            stored, shown = results[name][column.name].drop_nulls(), column.drop_nulls().unique()
            if not np.isclose(shown.to_numpy()[:, None], stored.unique().to_numpy(), 1e-6).any(axis=1).all():
                changed.add(name)
    assert {"connectivity", "decay", "decay_bins", "shap_deciles", "consensus"} <= changed <= noted
    assert not noted & {"scores", "utility", "strength"}


def test_the_page_says_so_in_findings_captions_and_methods(tables):
    release = Release.of(tables)
    captions = {
        getattr(exhibit, "kind", exhibit.title): exhibit.caption
        for section in exhibits_of(release.tables)[0].values()
        for exhibit in section
    }
    texts = [*released_findings(release)["Communities"]], methods(release), [captions["communities-count"]]
    assert all("found again for the release" in " ".join(text) for text in texts)
    assert "DSCI is approximate" in captions["heaviest-pairs-dsci"]
    assert "DSCI is approximate" not in captions["heaviest-pairs-count"]
    assert "a bin is approximate" in captions["distance-decay"]
    assert "the hidden ones too" in captions["pair-weights"]


def test_the_ties_of_a_person_without_a_vector_do_not_follow_from_the_bins(study, tables):
    stored = study.results()["utility_by_difference"].filter(outcome="vote", attribute="age")
    assert 10 < tables["networks"]["ties"][0] - stored["ties"].sum() < 50
    ages = tables["utility_by_difference"].filter(outcome="vote", attribute="age")
    assert (ages["ties"].count(), ages["mean"].count() > 5) == (0, True)
    assert ages["difference"].equals(ages["difference"].round_sig_figs(3))


def test_the_greatest_difference_does_not_show_a_rare_highest_level(study, tables):
    greatest = study.results()["utility_by_difference"].filter(outcome="vote", attribute="children", bin=3)
    assert greatest["ties"].item() > 15
    assert tables["utility_by_difference"].filter(attribute="children")["bin"].max() < 3


def test_the_number_of_items_does_not_count_the_hidden_levels(tables):
    assert HIDDEN_LABEL in tables["strength"].filter(attribute="faith")["level"]
    items = dict(tables["sensitivity"].select("pattern", "items").rows())
    assert (items["faith"], items["relations"]) == (None, tables["utility"].filter(outcome="vote").height)


def test_tables_from_which_a_tiny_population_follows_are_for_review(made, tables):
    profiles = tables["community_profiles"].filter(network="hamlets", weighting="count")
    assert tables["region_networks"]["persons"][0] - profiles["persons"].sum() == TINY
    assert {checked.table for checked in made.tables if checked.status == "review"} == {
        *("connectivity", "heaviest_pairs", "community_profiles")
    }


def test_the_count_of_an_extreme_pair_is_rounded(study, tmp_path, monkeypatch):
    def every_pair(gamma, ties, _):
        """Of so few regions the extremes are pairs of a region with itself, whose count never leaves."""
        at = np.nonzero(np.triu(~np.isnan(gamma), 1))
        rows = pl.DataFrame({"source": at[0], "target": at[1], "utility": gamma[at], "count": ties[at]})
        return rows.with_columns(side=pl.lit("top"), quantile=0.0)

    monkeypatch.setattr("sessions.exports.checks.region_utility.extreme_pairs", every_pair)
    request = export(study, tmp_path / "request", rules="opensafely", jobs=1)
    shutil.rmtree(request.record)
    tables = read_release(request.folder)
    pairs = tables["region_pair_extremes"].drop_nulls("count")
    both = pairs.join(tables["connectivity"].filter(layer="combined"), on=["network", "source", "target"])
    assert both.height == pairs.height > 3
    assert both["count"].to_list() == both["count_right"].to_list()
