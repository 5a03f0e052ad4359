"""`tiescope new`: the roles that it guesses, and the file that it writes."""

import tomllib
from pathlib import Path

import networkx as nx
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from town import edit_table, key

import tiescope
from engine.reading import files
from sessions.setup.guessing import guess
from sessions.setup.outcomes import choose_outcome
from sessions.setup.samples import sample_of
from sessions.setup.writing import study_of
from sessions.study_file import read_study

SAMPLE = Path(tiescope.__file__).parent / "sample_data"


@pytest.fixture
def new(cli, tmp_path):
    """Run the command, and return the study as written."""

    def run(*arguments):
        ended = cli("new", *arguments, "-o", tmp_path / "new.toml")
        assert ended.status == 0, ended.err
        return tomllib.loads((tmp_path / "new.toml").read_text(encoding="utf-8"))

    return run


def names(paths):
    return sorted(Path(path).name for path in paths)


def rename(path, **columns):
    pl.read_csv(path, infer_schema=False).rename(columns).write_csv(path)


def linkage(folder):
    study = tiescope.open(folder / "new.toml")
    study.run("network", progress=False)
    return study.table("linkage")["persons"].tolist()


def test_the_town_is_guessed_and_accepted_by_a_run(new, town):
    study = new(town.parent, "--outcome", "vote")
    assert study["persons"] == {
        "file": "persons.csv",
        "id": "id",
        "household": "home",
        "region": "district",
        "attributes": ["side", "age"],
    }
    assert study["survey"] == {"file": "survey.csv", "id": "id"}
    (network,) = study["networks"].values()
    assert network == {"ties": "ties.csv", "source": "source", "target": "target", "relation": "relation"}
    assert study["outcomes"] == {"vote": {"column": "vote", "focus": "yes", "covariates": ["age"]}}
    assert linkage(town.parent) == [401, 400, 390]


def test_roles_are_found_from_values_when_names_say_nothing(new, town):
    folder = town.parent
    rename(folder / "persons.csv", id="c1", home="c2")
    edit_table(folder / "persons.csv", pl.int_range(pl.len()).alias("row"))
    pl.read_csv(folder / "persons.csv", infer_schema=False).select("row", pl.exclude("row")).write_csv(
        folder / "a.csv"
    )
    rename(folder / "ties.csv", source="een", target="ander", relation="soort")
    pl.read_csv(folder / "survey.csv", infer_schema=False).rename({"id": "wie"}).head(200).write_csv(
        folder / "c.csv"
    )
    study = new(folder / "a.csv", (folder / "ties.csv").rename(folder / "b.csv"), folder / "c.csv")
    assert (study["persons"]["id"], study["persons"]["household"]) == ("c1", "c2")
    assert study["survey"] == {"file": "c.csv", "id": "wie"}
    (network,) = study["networks"].values()
    assert network == {"ties": "b.csv", "source": "een", "target": "ander", "relation": "soort"}


def test_without_an_outcome_the_commented_block_is_a_valid_one(new, town):
    assert "outcomes" not in new(town.parent)
    path = town.with_name("new.toml")
    before, block = path.read_text().split("# [outcomes.")
    path.write_text(f"{before}[outcomes.{block.replace(chr(10) + '# ', chr(10))}")
    assert linkage(town.parent)[-1] == 390


def test_a_link_file_leads_the_survey_to_the_persons(new, town):
    survey = pl.read_csv(town.with_name("survey.csv"), infer_schema=False).with_row_index("member", 800_000)
    survey.drop("id").write_csv(town.with_name("survey.csv"))
    survey.select(crypt="member", rin=pl.when(pl.col("member") % 10 > 0).then("id")).write_csv(
        town.with_name("k.csv")
    )
    study = new(town.parent, "--outcome", "vote")
    assert study["survey"]["link"] == {"file": "k.csv", "survey": "crypt", "person": "rin"}
    assert linkage(town.parent)[:2] == [401, 360]


def test_register_keys_of_two_columns_and_a_network_for_each_year(new, tmp_path):
    for year in (2020, 2021):
        for layer, code in (("FAMILIENETWERK", 301), ("BURENNETWERK", 101)):
            rows = "".join(f"R;{key(n)};{key(n + 1)};R;{code}\n" for n in range(50))
            header = "RINPERSOONS;RINPERSOON;RINPERSOONRELATIE;RINPERSOONSRELATIE;RELATIE\n"
            (tmp_path / f"{layer}{year}TABV1.csv").write_text(header + rows)
    (tmp_path / "FAMILIENETWERK2021TABV2.csv").write_text(header + rows)
    networks = new(tmp_path)["networks"]
    assert list(networks) == ["2020", "2021"]
    assert networks["2021"] == {"layout": "cbs", "ties": ".", "year": 2021}
    assert names(new_paths(tmp_path, "2021")) == ["BURENNETWERK2021TABV1.csv", "FAMILIENETWERK2021TABV2.csv"]


def new_paths(folder, network):
    return read_study(folder / "new.toml")[0].networks[network].ties


def test_each_year_gets_its_own_addresses(new, tmp_path):
    for year in (2020, 2021):
        rows = "".join(f"R;{key(n)};R;{key(n + 1)};301\n" for n in range(59))
        header = "RINPERSOONS;RINPERSOON;RINPERSOONSRELATIE;RINPERSOONRELATIE;RELATIE\n"
        (tmp_path / f"FAMILIENETWERK{year}TABV1.csv").write_text(header + rows)
        homes = "".join(f"{int(key(n))};GM000{(n + year) % 3}\n" for n in range(60))
        (tmp_path / f"addresses{year}.csv").write_text("RINPERSOON;gemeente\n" + homes)
    study = new(tmp_path)
    assert study["persons"]["file"] == "addresses2021.csv"
    assert study["networks"]["2020"]["persons"]["file"] == "addresses2020.csv"
    assert "persons" not in study["networks"]["2021"]


def test_the_sheets_of_a_workbook_are_tables_of_their_own(new, town):
    with xlsxwriter.Workbook(town.with_name("all.xlsx")) as book:
        for name in ("persons", "ties", "survey"):
            keys = dict.fromkeys(("id", "source", "target"), pl.String)
            table = pl.read_csv(town.with_name(f"{name}.csv"), schema_overrides=keys)
            table.write_excel(book, name, position="B3")
    study = new(town.with_name("all.xlsx"), "--outcome", "vote")
    (network,) = study["networks"].values()
    assert [section["sheet"] for section in (study["persons"], network, study["survey"])] == [
        "persons",
        "ties",
        "survey",
    ]
    assert linkage(town.parent) == [401, 400, 390]


def test_a_graph_gives_ties_and_persons(new, tmp_path):
    nx.write_graphml(nx.karate_club_graph(), tmp_path / "club.graphml")
    study = new(tmp_path)
    assert study["persons"] == {"file": "club.graphml", "sheet": "nodes", "id": "id", "attributes": ["club"]}
    assert study["networks"]["club"] == {"ties": "club.graphml", "source": "source", "target": "target"}


def test_ties_without_a_header(new, town):
    ties = town.with_name("ties.csv")
    ties.write_text(ties.read_text().partition("\n")[2])
    (network,) = new(town.parent, "--outcome", "vote")["networks"].values()
    assert network["columns"] == [network[role] for role in ("source", "target", "relation")]
    assert linkage(town.parent) == [401, 400, 390]


def test_the_sample_country_gets_the_roles_of_its_own_study(new):
    study = new(SAMPLE, "--outcome", "vote", "--focus", "populist")
    own = tomllib.loads((SAMPLE / "study.toml").read_text())
    for setting in ("household", "region", "missing", "levels", "categorical"):
        assert study["persons"][setting] == own["persons"][setting]
    online = study["networks"].pop("online")
    assert (Path(online["persons"]["file"]).name, online["persons"]["region"]) == (
        "online_users.csv",
        "municipality",
    )
    (register,) = study["networks"].values()
    assert register["layers"] == own["networks"]["register"]["layers"]
    assert names([study["survey"]["file"], study["regions"]["shapes"]]) == ["regions.geojson", "survey.csv"]
    assert [study["regions"][role] for role in ("id", "name", "parent", "x")] == [
        "code",
        "name",
        "province",
        "x",
    ]


def test_karnataka(new, shared):
    study = new(*(shared / "data/karnataka").glob("*.gz"), "--outcome", "shgparticipate")
    persons = study["persons"]
    assert (persons["id"], persons["household"], persons["region"]) == ("pid", "hhid", "village")
    assert persons["missing"] == {"age": [-999]}
    assert "subcaste" not in persons["attributes"]
    assert not Path(persons["file"]).is_absolute()
    assert list(study["networks"]) == ["karnataka"]
    assert names(study["networks"]["karnataka"]["ties"]) == ["household_ties.csv.gz", "ties.csv.gz"]
    assert study["outcomes"]["shgparticipate"] == {
        "column": "shgparticipate",
        "focus": 1,
        "covariates": ["gender", "age", "religion", "caste", "education"],
    }


def test_ties_with_a_count_are_not_flows(new, shared):
    study = new(shared / "data/copenhagen")
    assert study["networks"]["copenhagen"]["relation"] == "type"
    assert study["persons"]["attributes"] == ["female"]
    assert "regions" not in study


def test_the_dutch_regions(new, shared):
    study = new(shared / "data/nl_regions", "--outcome", "populist_share")
    directed = {name: network.get("directed", False) for name, network in study["networks"].items()}
    assert directed == {"commuting": True, "migration": True, "register": False, "register_utility": False}
    regions = study["regions"]
    assert Path(regions["file"]).name == "regions.csv"
    assert names(join["file"] for join in regions["join"]) == ["election_2023.csv", "statistics_2022.csv"]
    assert (regions["outcome"], regions["parent"]) == ("populist_share", "province")
    assert "mean_age" in regions["variables"]
    assert "PVV" not in regions["variables"]


@pytest.mark.parametrize(
    ("values", "missing"),
    [
        ([*range(18, 100), -999], ["-999"]),
        ([*range(18, 100), 999], ["999"]),
        ([*range(18, 100)], []),
        ([*range(1, 101)], []),
        ([*range(11)], []),
        ([*range(11), 99, -9, -8], ["-9", "-8", "99"]),
        ([*range(-3, 4)], []),
        ([*range(-10, 11)], []),
        ([1, 2, 8, 9], ["8", "9"]),
        ([0, 1, 9], ["9"]),
        ([1, 2, 7], []),
        ([*range(50), "NA"], ["NA"]),
        (["NL", "NA", "BE"], []),
    ],
)
def test_a_sentinel_is_a_usual_code_that_lies_apart(tmp_path, values, missing):
    pl.DataFrame({"id": range(len(values)), "v": map(str, values)}).write_csv(tmp_path / "t.csv")
    assert sample_of(tmp_path / "t.csv").columns["v"].missing == missing


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_only_the_opening_of_a_large_file_is_read(tmp_path, monkeypatch, name):
    monkeypatch.setattr(files, "SAMPLE_BLOCK_BYTES", 10_000)
    monkeypatch.setattr(files, "SAMPLE_BLOCK_CELLS", 1000)
    ties = pl.DataFrame({"source": map(key, range(50_000)), "target": map(key, range(1, 50_001))})
    (ties.write_csv if name == "t.csv" else ties.write_parquet)(tmp_path / name)
    sample = sample_of(tmp_path / name)
    assert not sample.whole
    assert len(sample.columns["source"].labels) <= 2000
    assert sample.rows == pytest.approx(50_000, rel=0.02)


def test_a_key_that_repeats_is_pointed_out(cli, town):
    edit_table(town.with_name("persons.csv"), pl.col("id").replace(key(1), key(0)))
    assert (
        "! some rows have the same key in id" in cli("new", town.parent, "-o", town.with_name("n.toml")).out
    )


def test_parquet_columns_that_no_study_can_use_are_passed_over(new, town):
    persons, number = pl.read_csv(town.with_name("persons.csv"), infer_schema=False), pl.int_range(pl.len())
    odd = {"born": number.cast(pl.Date), "stay": number.cast(pl.Duration), "jobs": pl.concat_list(number)}
    persons.with_columns(**odd, empty=None).write_parquet(town.with_name("p.parquet"))
    assert new(town.with_name("p.parquet"), town.with_name("ties.csv"))["persons"]["attributes"] == [
        "side",
        "age",
    ]


def test_an_existing_file_is_never_overwritten(cli, town):
    before = town.read_bytes()
    ended = cli("new", town.parent, "-o", town)
    assert (ended.status, town.read_bytes()) == (2, before)
    assert "already exists" in ended.err


def test_no_key_is_written_or_printed(cli, town):
    town.with_name("bare.csv").write_text("".join(f"{key(n)},{key(n + 1)}\n" for n in range(60)))
    ended = cli("new", town.parent, "-o", town.with_name("new.toml"), "--outcome", "vote")
    assert "bare.csv: " in ended.out
    assert "731" not in (ended.out + ended.err).replace(str(town.parent), "")
    assert "731" not in town.with_name("new.toml").read_text()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["persons.csv"], "nothing to run"),
        (["tie.csv"], 'did you mean "ties.csv"'),
        ([".", "--outcome", "vot"], 'did you mean "vote"'),
        ([".", "--outcome", "vote", "--focus", "yess"], 'did you mean "yes"'),
        ([".", "--outcome", "id"], "of numbers or a few classes"),
        ([".", "--outcome", "party"], '--focus: use one of "a", "b", "c"'),
        ([".", "--focus", "yes"], "add --outcome"),
        (["ties.csv", "bad.csv"], "row 3: more cells"),
    ],
)
def test_refusals_leave_no_file(cli, town, monkeypatch, arguments, said):
    monkeypatch.chdir(town.parent)
    Path("bad.csv").write_text("source,target\na,b\na,b,c\n")
    edit_table(Path("persons.csv"), party=pl.Series(list("abca" * 100)))
    ended = cli("new", *arguments, "-o", "new.toml")
    assert ended.status == 2
    assert said in ended.err
    assert not Path("new.toml").exists()


@given(name=st.text("aé[]/\\\"'#.= {", min_size=1, max_size=8).map(lambda text: f"q{text}q"))
def test_any_column_name_comes_back_letter_for_letter(tmp_path_factory, name):
    folder, ids = tmp_path_factory.mktemp("names"), list(map(key, range(40)))
    pl.DataFrame({"id": ids, name: [name, "no"] * 20}).write_csv(folder / "persons.csv")
    pl.DataFrame({"source": ids, "target": ids[::-1]}).write_csv(folder / "ties.csv")
    draft = guess([sample_of(path) for path in folder.iterdir()])
    assert study_of(draft, folder).persons.attributes == [name]
    choose_outcome(draft, name, name)
    assert study_of(draft, folder).outcomes[name].focus == name


def test_labelled_codes_are_no_regions_and_repeated_columns_are_pointed_out(new, town):
    persons = pl.read_csv(town.with_name("persons.csv"), schema_overrides={"id": pl.String})
    sexes = persons.select("id", "age", sex=pl.int_range(pl.len()) % 2 + 1)
    pyreadstat.write_sav(sexes, town.with_name("sex.sav"), variable_value_labels={"sex": {1: "m", 2: "f"}})
    persons.select("home").unique().with_columns(rent=1).write_csv(town.with_name("rents.csv"))
    town.with_name("regions.csv").write_text("code,population\n0,9\n1,9\n2,9\n3,9\n")
    assert new(town.parent)["persons"]["attributes"] == ["side", "age", "sex"]
    text = town.with_name("new.toml").read_text()
    assert 'sex.sav has "age" as well' in text
    assert 'on = "home"' in text


def test_files_that_r_wrote_run_as_guessed(new, town):
    folder, row = town.parent, pl.int_range(pl.len())
    survey = pl.read_csv(folder / "survey.csv", infer_schema=False).with_columns(nr=pl.format("r{}", row))
    persons = pl.read_csv(folder / "persons.csv", infer_schema=False)
    tables = {
        "survey": survey.select("nr", "vote", "mood"),
        "link": survey.select("nr", pl.when(row % 10 != 1).then("id")),
        "persons": persons.with_columns(pl.when(row % 50 > 0).then(pl.col("home", "side"))),
    }
    for name, table in tables.items():
        table.select((row + 1).alias(""), pl.all()).write_csv(folder / f"{name}.csv", null_value="NA")
    study = new(folder, "--outcome", "vote")
    assert study["persons"]["missing"] == {"home": ["NA"], "side": ["NA"]}
    assert (study["survey"]["missing"], study["survey"]["link"]["person"]) == ({"vote": ["NA"]}, "id")
    assert linkage(folder) == [401, 361, 360, 350]


def test_an_outcome_in_a_file_that_links_to_nothing_is_explained(cli, town):
    edit_table(town.with_name("survey.csv"), id=pl.format("r{}", pl.int_range(pl.len())))
    ended = cli("new", town.parent, "-o", town.with_name("new.toml"), "--outcome", "vote")
    assert ended.status == 2
    assert "unused survey.csv: its keys are in none" in " ".join(ended.err.split())
