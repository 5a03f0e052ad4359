"""Networks by region, against the check tables and with the faults that real files have."""

import json

import networkx as nx
import numpy as np
import polars as pl
import pytest
import xlsxwriter
from town import edit, edit_table, key

import tiescope

TOY = """\
[persons]
file = "persons.csv"
id = "person"
region = "region"

[networks.register]
ties = "register.csv"
relation = "layer"

[networks.online]
ties = "online.csv"
persons = { file = "persons.csv", id = "person", region = "region", where = "online_user = 1" }

[regions]
file = "regions.csv"
id = "region"
derive = { x = "x_km * 1000", y = "y_km * 1000" }
x = "x"
y = "y"

[connectivity]
bins = 3

[communities]
runs = 20
"""
FLOWS = """\
[networks.moves]
flows = "flows.csv"
population = "people"

[regions]
file = "regions.csv"
x = "x"
y = "y"

[communities]
runs = 20
"""


@pytest.fixture
def toy(toys, tmp_path):
    for name in ("persons", "regions"):
        (tmp_path / f"{name}.csv").write_bytes((toys / f"toy_connectivity_{name}.csv").read_bytes())
    ties = pl.read_csv(toys / "toy_connectivity_ties.csv")
    ties.filter(pl.col("layer") != "online").write_csv(tmp_path / "register.csv")
    ties.filter(layer="online").write_csv(tmp_path / "online.csv")
    (tmp_path / "study.toml").write_text(TOY)
    return tmp_path / "study.toml"


def flows(folder, rows, codes="abcdef", keys="", header="source,target,count"):
    places = {"id": list(codes), "people": 10, "x": 1000 * np.arange(len(codes)) ** 2, "y": 5000}
    pl.DataFrame(places).write_csv(folder / "regions.csv")
    (folder / "flows.csv").write_text("\n".join([header, *rows]))
    (folder / "study.toml").write_text(FLOWS.replace("[regions]", f"{keys}\n[regions]"))
    return folder / "study.toml"


def results(study):
    opened = tiescope.open(study)
    opened.run(progress=False)
    return opened.results()


def counts(study, **values):
    return results(study).about("connectivity", **values).select("source", "target", "count").rows()


def test_the_toy_of_count_sci_and_dsci(toy, toys):
    tables = results(toy)
    found = tables["connectivity"].with_columns(
        network=pl.when(network="online").then("network").otherwise("layer")
    )
    expected = pl.read_csv(toys / "toy_connectivity_expected.csv").filter(pl.col("count") > 0)
    values = ("distance_km", "count", "sci", "dsci")
    assert sorted(found.select("network", "source", "target", *values).rows()) == [
        pytest.approx(row, abs=1e-9)
        for row in sorted(expected.select("network", "region_1", "region_2", *values).rows())
    ]
    for statistic, name, weighting, n, value in pl.read_csv(toys / "toy_connectivity_summary.csv").rows():
        if statistic == "decay_exponent":
            row = tables.about("decay", network=name.replace("combined", "register")).select(
                "bins", "exponent"
            )
        else:
            row = tables.about("similarity", layer=name, weighting=weighting).select("pairs", "r")
        assert row.rows() == [pytest.approx((n, value), abs=1e-9)]
    assert tables["region_networks"]["persons"].to_list() == [12, 9]


def test_a_choice_of_layers_gives_their_union_and_leaves_the_online_network_whole(toy, cli):
    online = counts(toy, network="online")
    edit(toy, "bins = 3", 'bins = 3\nlayers = ["family", "school"]')
    assert counts(toy, network="register", layer="combined")[0] == ("A", "B", 4)  # a1-b1 is in both
    assert counts(toy, network="online") == online
    edit(toy, '"school"]', '"scool"]')
    assert 'did you mean "school"' in cli("run", toy).err


def test_three_networks_are_compared_pair_by_pair(toy):
    edit(toy, "[regions]", '[networks.again]\nties = "register.csv"\n[regions]')
    same = results(toy).about("similarity", layer="combined", weighting="dsci")
    assert same.select("a", "b").rows() == [
        ("register", "online"),
        ("register", "again"),
        ("online", "again"),
    ]
    assert same["r"][1] == pytest.approx(1)


def test_a_region_without_people_and_a_person_without_region_are_named_and_counted(toy):
    edit(toy, "online_user = 1", "online_user = 1 AND region <> 'D'")
    edit(toy.with_name("persons.csv"), "a4,A", "a4,")
    results(toy)
    findings = tiescope.open(toy).findings()
    assert "Left out, with no people in online: D." in findings
    assert "3 ties of register are left out: an end is in no region that is used." in findings


def test_an_unknown_region_is_refused_before_the_import_and_a_rare_one_not_named(toy, cli):
    edit(toy.with_name("persons.csv"), "a4,A", "a4,RARE")
    ended = cli("run", toy)
    assert ended.status == 2
    assert "1 region code, in 1 rows, not in the table of regions" in ended.err
    assert "RARE" not in ended.err
    assert "import" not in ended.err


def test_a_pair_listed_both_ways_counts_once_unless_directed(tmp_path):
    rows = ["a,b,4", "b,a,4", "c,a,1", "a,a,50"]
    assert counts(flows(tmp_path, rows)) == [("a", "b", 4), ("a", "c", 1)]
    assert counts(flows(tmp_path, rows, keys="directed = true")) == [("a", "b", 8), ("a", "c", 1)]


def test_layers_of_flows_in_rows_or_in_columns(tmp_path):
    long = flows(tmp_path, ["a,b,4,family", "b,a,3,work"], header="source,target,count,layer")
    assert [row[2] for row in counts(long)] == [7, 4, 3]
    assert any("counts twice" in sentence for sentence in tiescope.open(long).findings())
    keys = 'count = { combined = "rns_all", family = "rns_family", work = "rns_work" }'
    wide = flows(tmp_path, ["a,b,6,4,3"], keys=keys, header="source,target,rns_all,rns_family,rns_work")
    assert [row[2] for row in counts(wide)] == [6, 4, 3]


def test_codes_are_respelled_merged_and_ignored(tmp_path):
    study = flows(
        tmp_path, ["363,0014,5", "GM0457,14,2", "GM0001,363,7", "999,14,1"], ["GM0014", "GM0363", "GM0599"]
    )
    (tmp_path / "merges.csv").write_text("old;new\nGM0001;457\nGM0457;0363\n")
    edit(study, "[communities]", 'merges = "merges.csv"\nignore = [999]\n[communities]')
    assert counts(study) == [("GM0014", "GM0363", 7)]
    assert results(study)["region_networks"]["without_region"].item() == 1


@pytest.mark.parametrize(
    ("text", "keys"),
    [("457;363", 'columns = ["old", "new"]'), ("naar;van\n363;457", 'old = "van", new = "naar"')],
)
def test_merges_without_a_header_or_under_other_names(tmp_path, text, keys):
    study = flows(tmp_path, ["363,14,5", "457,14,2"], ["GM0014", "GM0363", "GM0599"])
    (tmp_path / "merges.csv").write_text(text)
    edit(study, "[communities]", f'merges = {{ file = "merges.csv", {keys} }}\n[communities]')
    assert counts(study) == [("GM0014", "GM0363", 7)]


def test_flows_without_a_header_and_with_marks_for_suppressed_counts(tmp_path):
    keys = 'columns = ["source", "target", "count"]\nmissing = ["NA", -1]'
    study = flows(tmp_path, ["a,c,NA", "b,c,-1"], ["a", "b", "c"], keys=keys, header="a,b,4")
    assert counts(study) == [("a", "b", 4)]


def test_flows_and_merges_in_the_sheets_of_a_workbook(tmp_path):
    study = flows(tmp_path, ["a,b,1"], ["a", "b", "c"], keys='sheet = "2021"')
    with xlsxwriter.Workbook(tmp_path / "flows.xlsx") as book:
        for year, count in (("2020", 3), ("2021", 5)):
            pl.DataFrame({"source": "z", "target": "b", "count": count}).write_excel(book, year)
        for year, successor in (("old", "c"), ("merges", "a")):
            pl.DataFrame({"old": "z", "new": successor}).write_excel(book, year)
    edit(study, "flows.csv", "flows.xlsx")
    edit(study, "[communities]", 'merges = { file = "flows.xlsx", sheet = "merges" }\n[communities]')
    assert counts(study) == [("a", "b", 5)]


def test_censored_flows_give_the_exponent_at_both_bounds(tmp_path):
    codes, rng = [f"r{n:02}" for n in range(30)], np.random.default_rng(0)
    i, j = np.triu_indices(30, 1)
    true = rng.poisson(2000 / (j**2 - i**2))
    rows = [f"{codes[a]},{codes[b]},{n}" for a, b, n in zip(i, j, true, strict=True)]
    far = "[connectivity]\nmin_distance_km = 50"  # nearer bins are too wide for a mean to follow the law
    whole = results(flows(tmp_path, rows, codes, far))["decay"]["exponent"].item()
    kept = [row for row, n in zip(rows, true, strict=True) if n >= 5]
    censored = results(flows(tmp_path, kept, codes, f"censored_below = 5\n{far}"))["decay"].row(0, named=True)
    filled = [row if n >= 5 else row.rsplit(",", 1)[0] + ",4" for row, n in zip(rows, true, strict=True)]
    assert whole == pytest.approx(-1, abs=0.05)
    assert censored["exponent"] < whole < censored["exponent_at_most"]
    assert (
        censored["exponent_at_most"]
        == results(flows(tmp_path, filled, codes, far))["decay"]["exponent"].item()
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["a,b,4", "b,a,5"], "directed = true"),
        (["a,b,4", "a,b,4"], "rows 2 and 3 both go"),
        (["a,zz,4"], 'not in the table of regions: "zz"'),
        (["a,b,-9"], "row 2: a negative count"),
        (["a,b,1", "a,c,<10"], "row 3: not a number"),
        (["a,,1"], 'row 2: column "target" is empty'),
    ],
)
def test_faulty_flows_are_refused(tmp_path, cli, rows, message):
    ended = cli("run", flows(tmp_path, rows))
    assert ended.status == 2
    assert message in ended.err


def test_too_many_or_too_few_regions_are_refused(tmp_path, cli):
    assert (
        "the limit is 5,000" in cli("run", flows(tmp_path, ["r1,r2,1"], [f"r{n}" for n in range(5001)])).err
    )
    assert "needs two regions" in cli("run", flows(tmp_path, ["a,a,1"], "a")).err


@pytest.mark.parametrize("rows", [["a,b,1"], ["a,a,1"], ["a,b,1", "c,d,1", "e,f,1"]])
@pytest.mark.parametrize("centroids", ['x = "x"\ny = "y"\n', ""])
def test_too_few_pairs_give_missing_values_with_reasons_and_every_view_draws(tmp_path, cli, rows, centroids):
    study = flows(tmp_path, rows, keys='[networks.more]\nflows = "flows.csv"\npopulation = "people"')
    edit(study, 'x = "x"\ny = "y"\n', centroids)
    assert cli("run", study).status == 0
    tables = tiescope.open(study).results()
    assert tables.about("similarity", weighting="count")["r"].item() is None
    for name, column in (
        ("similarity", "r"),
        ("decay", "exponent"),
        ("communities", "community"),
        ("ami", "ami"),
    ):
        assert tables[name][column].is_null().equals(tables[name]["reason"].is_not_null(), check_names=False)
    for name in tables.names:
        ended = cli("show", study, name)
        assert ended.status == 0, ended.err


@pytest.mark.parametrize("weight", [1, 0.1, 1e-9])
def test_pitfall_11_communities_do_not_depend_on_the_scale(tmp_path, weight):
    tables = results(
        flows(tmp_path, [f"{a},{b},{weight}" for a, b in ["ab", "bc", "ac", "de", "ef", "df", "cd"]])
    )
    assert tables.about("communities", weighting="sci")["community"].to_list() == [0, 0, 0, 1, 1, 1]
    assert tables.about("consensus", weighting="sci")["modularity"].item() == pytest.approx(5 / 14)


def test_pitfall_12_the_same_partitions_have_ami_1(tmp_path):
    study = flows(tmp_path, ["a,b,1", "b,c,1", "a,c,1"], "abc")
    edit_table(tmp_path / "regions.csv", land=pl.lit("all"))
    edit(study, "[communities]", 'parent = "land"\n[communities]')
    assert results(study).about("ami", weighting="count").select("a", "b", "ami").rows() == [
        ("moves", "land", 1)
    ]


def test_centroids_in_degrees_and_from_shapes(tmp_path):
    study = flows(tmp_path, ["a,b,1"], "ab")
    edit_table(tmp_path / "regions.csv", x=pl.Series([4, 5]), y=60)
    edit(study, 'x = "x"\ny = "y"', 'lon = "x"\nlat = "y"')
    along_the_globe = 6371.0088 * np.arccos(0.75 + 0.25 * np.cos(np.radians(1)))
    assert results(study)["connectivity"]["distance_km"].item() == pytest.approx(along_the_globe)

    def square(code, x):
        ring = [[x - 0.5, 59], [x + 0.5, 59], [x + 0.5, 60], [x + 0.5, 61], [x - 0.5, 61], [x - 0.5, 59]]
        return {
            "properties": {"n": 1, "code": code},
            "geometry": {"type": "MultiPolygon", "coordinates": [[ring]]},
        }

    (tmp_path / "shapes.json").write_text(json.dumps({"features": [square("b", 5), square("a", 4)]}))
    edit(study, 'lon = "x"\nlat = "y"', 'shapes = "shapes.json"')
    assert results(study)["connectivity"]["distance_km"].item() == pytest.approx(along_the_globe)


def test_graphs_go_out_as_networkx_graphml_and_gexf(toy, cli):
    results(toy)
    graph = tiescope.open(toy).graph("register", weighting="sci")
    assert (len(graph), graph.size(), graph["A"]["B"]["weight"], graph["A"]["B"]["count"]) == (4, 5, 0.5, 6)
    assert list(tiescope.open(toy).graph("register", layer="work", top=1).edges) == [("A", "B")]
    for suffix, read in (("graphml", nx.read_graphml), ("gexf", nx.read_gexf)):
        out = toy.with_suffix(f".{suffix}")
        assert cli("graph", toy, "-o", out, "--network", "register", "--weighting", "sci").status == 0
        assert nx.get_edge_attributes(read(out), "weight") == nx.get_edge_attributes(graph, "weight")
        assert dict(read(out).nodes) == dict(graph.nodes)
    assert "several networks" in cli("graph", toy, "-o", out).err


def test_region_strength_of_an_embedding_equals_a_plain_sum(finished, cli):
    pl.DataFrame({"id": range(4), "wealth": [1, 5, 2, 9]}).write_csv(finished.with_name("regions.csv"))
    edit(
        finished,
        "[survey]",
        '[regions]\nfile = "regions.csv"\nvariables = "wealth"\npair_count_over = 0\n[survey]',
    )
    computed = tiescope.open(finished).run(progress=False).computed
    assert not [name for name in computed if name.split()[0] in ("embed", "predict", "explain")]
    h = np.load(next(finished.parent.rglob("table-dine.parquet")).with_name("vectors.npy")).astype(float)
    number = {key(n): n for n in range(400)}
    ties = pl.read_csv(finished.with_name("ties.csv"), infer_schema=False)
    u, v = np.array(list({(number[a], number[b]) for a, b, _ in ties.rows()})).T
    mu = (h[u] * h[v] - (h[u] * h[v]).mean(axis=1, keepdims=True)) / 3
    homes = np.sort([u // 2 % 4, v // 2 % 4], axis=0).T
    q = np.array(
        [sum(mu[(homes == sorted([m, n])).all(axis=1)].mean(axis=0) for n in range(4)) for m in range(4)]
    )
    tables = tiescope.open(finished).results()
    np.testing.assert_allclose(tables["region_strength"]["q"].to_numpy().reshape(4, 4).T, q, atol=1e-12)
    expected = [np.corrcoef(q[:, d], [1, 5, 2, 9])[0, 1] for d in range(4)]
    np.testing.assert_allclose(tables["region_correlations"]["r"], expected)
    assert "Highest and lowest Q" in cli("show", finished, "region_strength").out


def test_an_ignored_region_leaves_the_table_too(tmp_path):
    study = flows(tmp_path, ["a,b,1", "a,c,2", "b,c,3"], "abc")
    edit(study, "[communities]", 'ignore = "c"\n[communities]')
    assert counts(study) == [("a", "b", 1)]
    assert results(study)["regions"]["region"].to_list() == ["a", "b"]


def test_persons_ties_given_as_flows_are_not_quoted(tmp_path, cli):
    ended = cli("run", flows(tmp_path, [f"{key(n)},{key(n + 1)},1" for n in range(20)]))
    assert ended.status == 2
    assert "000731" not in ended.err


def test_the_findings_say_which_layers_are_compared(toy):
    edit(toy, "bins = 3", 'layers = "work"')
    results(toy)
    assert {"Of register, only work is used.", "Of online, all ties are used."} <= {
        *tiescope.open(toy).findings()
    }


def test_an_outcome_may_have_the_name_of_a_step(finished):
    pl.DataFrame({"id": range(4)}).write_csv(finished.with_name("regions.csv"))
    edit(finished, "[outcomes.vote]", '[regions]\nfile = "regions.csv"\n[outcomes.communities]')
    assert {"ami", "verdicts"} <= set(results(finished).names)


def test_the_parts_of_each_table_have_the_same_types(finished, monkeypatch):
    pl.DataFrame({"id": range(4), "people": 9, "x": [0, 9000, 30000, 70000], "y": 0}).write_csv(
        finished.with_name("regions.csv")
    )
    finished.with_name("flows.csv").write_text("source,target,count\n0,0,5\n")
    finished.with_name("few.csv").write_text("source,target\na,b\n")
    more = """
        [networks.flows]
        flows = "flows.csv"
        population = "people"
        utility = "count"
        censored_below = 2
        [networks.few]
        ties = "few.csv"
        persons = { file = "few.csv", id = "source" }
        [outcomes.mood]
        column = "mood"
        kind = "number"
        covariates = "side"
        [regions]
        file = "regions.csv"
        x = "x"
        y = "y"
        variables = "x"
        outcome = "people"
    """
    finished.write_text(finished.read_text() + more)
    one_by_one = results(finished)
    expected = {name: one_by_one[name] for name in one_by_one.names}
    monkeypatch.setattr("sessions.tables.MANY_PARTS", 0)
    together = tiescope.open(finished).results()
    assert len(expected) > 38
    for name, table in expected.items():
        assert together[name].equals(table), name
