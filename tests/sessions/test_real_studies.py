"""The real studies, run as written, against their published and computed values."""

import polars as pl
import pytest

import tiescope


def reported(study, workspace, cli):
    """Export a finished study, and return the page of its report."""
    request = workspace.with_name(f"{workspace.name}-request")
    tiescope.open(study, workspace).export(request)
    ended = cli("report", request, "--format", "svg")
    assert ended.status == 0, ended.err
    return next(request.rglob("*.html")).read_text(encoding="utf-8")


def test_karnataka(shared, tmp_path, cli):
    study = shared / "studies" / "karnataka.toml"
    ended = cli("run", study, "--workspace", tmp_path)
    assert ended.status == 0, ended.err
    assert "As an addition, embeddings beat the covariates, but not covariates with the village" in ended.out
    assert "keroricego" in ended.out
    tables = tiescope.open(study, tmp_path).results()
    expected = {
        "embeddings": 0.67,
        "covariates": 0.81,
        "embeddings_covariates": 0.855,
        "covariates_region": 0.86,
        "embeddings_baselines": 0.86,
    }
    means = tables.about("scores", estimator="xgb").group_by("feature_set", "dine").agg(pl.mean("score"))
    assert means.height == 7
    for feature_set, _, score in means.rows():
        assert expected[feature_set] - 0.02 <= score <= expected[feature_set] + 0.03, feature_set
    (dine,), (network,) = tables.rows("dine"), tables.rows("networks")
    assert dine["constant_dimensions"] == 0
    assert dine["reconstruction"] < dine["variance"] / 2
    assert (network["persons"], network["persons"] - network["isolated"]) == (69_486, 69_232)
    assert tables["linkage"]["persons"][-1] == 16_981
    assert "there is a gain from the village" in reported(study, tmp_path, cli)


def test_the_netherlands(shared, tmp_path, cli):
    study = shared / "studies" / "netherlands.toml"
    ended = cli("run", study, "--workspace", tmp_path)
    assert ended.status == 0, ended.err
    assert "Dijk en Waard, Land van Cuijk and Maashorst" in ended.out
    tables = tiescope.open(study, tmp_path).results()
    assert tables["similarity"]["pairs"].to_list() == [30_924] * 3
    assert tables["similarity"]["r"].to_list() == pytest.approx([0.820879, 0.773757, 0.535612], abs=1e-4)
    assert tables["decay"]["exponent"].to_list() == pytest.approx([-1.704508, -1.375126], abs=1e-4)
    (vote,) = tables.rows("region_correlations", target="q", variable="populist_share")
    assert (vote["dimension"], vote["r"]) == pytest.approx((20, -0.368), abs=0.002)
    for other, expected in (("migration", [0.90, 0.78, 0.21]), ("province", [0.73, 0.64, 0.35])):
        found = [
            tables.about("ami", a="register", b=other, weighting=w)["ami"].item()
            for w in ("count", "sci", "dsci")
        ]
        assert found == pytest.approx(expected, abs=0.05)
    votes = pl.read_csv(shared / "data" / "nl_regions" / "election_2023.csv").rename({"code": "region"})
    members = tables.about("communities", network="register", weighting="dsci").join(votes, on="region")
    shares = members.group_by("community").agg(pl.len(), sgp=(pl.col("SGP") / pl.col("valid_votes")).mean())
    (_, size, share), *others = shares.sort("sgp", descending=True).rows()
    assert 55 <= size <= 75
    assert share > 0.08
    assert max(row[2] for row in others) < 0.02
    for name in tables.names:
        assert cli("show", study, name, "--workspace", tmp_path).status == 0, name
    assert "r = -0.37" in reported(study, tmp_path, cli)


def test_the_published_region_pairs(shared, tmp_path):
    checks = shared / "checks"
    correlations = pl.read_csv(checks / "region_correlations_2022.csv").drop_nulls("r")
    (study := tmp_path / "study.toml").write_text(f"""
        [networks.register]
        flows = '{checks / "region_pairs_2022_dim20.csv.gz"}'
        count = "num_edges"
        utility = "weight"
        population = "n"
        [regions]
        file = '{checks / "region_stats_2022.csv"}'
        name = "municipality"
        ignore = [342]
        derive = {{ higher_education = "prop_bachelor_edu + prop_master_doctorate_edu" }}
        variables = {correlations["variable"].to_list()}
    """)
    opened = tiescope.open(study)
    opened.run("regions", progress=False)
    tables = opened.results()
    found = tables["region_strength"].sort(pl.col("region").cast(int)).select("name", "q", "pairs")
    expected = pl.read_csv(checks / "region_strength_2022_dim20.csv").sort("id").drop("id")
    assert found.rows() == [pytest.approx(row, abs=1e-6) for row in expected.rows()]
    assert tables["region_correlations"]["r"].to_list() == pytest.approx(
        correlations["r"].to_list(), abs=1e-5
    )
    sides = (
        tables["region_pair_extremes"]
        .group_by("side")
        .agg(pl.first("quantile"), pl.len(), (pl.col("source") == pl.col("target")).sum())
    )
    assert sides.sort("side").rows() == [
        pytest.approx(("bottom", -0.003793168, 590, 34), abs=1e-8),
        pytest.approx(("top", 0.007099021, 571, 4), abs=1e-8),
    ]


def test_education_explains_the_dutch_correlation_away(shared, tmp_path):
    text = (shared / "studies" / "netherlands.toml").read_text().replace("../", f"{shared.as_posix()}/")
    (study := tmp_path / "study.toml").write_text(
        text.replace("outcome =", 'controls = "higher_education"\noutcome =')
    )
    tiescope.open(study).run("regions", progress=False)
    (vote,) = (
        tiescope.open(study).results().rows("region_correlations", target="q", variable="populist_share")
    )
    assert vote["partial_r"] == pytest.approx(0.06, abs=0.005)
