"""Networks as Statistics Netherlands and POPNET keep them, through the command line."""

import csv
import tomllib

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from town import edit

from engine.reading import files
from sessions.study_file import read_study

HEADER = "RINPERSOONS;RINPERSOON;RINPERSOONSRELATIE;RINPERSOONRELATIE;RELATIE\n"
CBS = '[networks.n]\nlayout = "cbs"\nties = "."\n'


def write(folder, **texts):
    for name, text in texts.items():
        (folder / name.replace("_", ".")).write_text(text, encoding="utf-8")
    return folder / "study.toml"


def table(cli, study, name):
    ended = cli("run", study, "--until", "network")
    assert ended.status == 0, ended.err
    return cli("show", study, name, "--csv").table


def stored_keys(study):
    folders = (path.parent for path in study.parent.glob("*.tiescope/results/*/indptr.npy"))
    return pl.read_parquet(next(folders) / "keys.parquet")["key"].to_list()


@pytest.mark.parametrize(
    "persons",
    [
        "RINPERSOONS;RINPERSOON;age\nR;4217;30\nR;4218.0;40\n",
        "RINPERSOON;RINPERSOONS;age\n4217;RINPERSOON WEL IN GBA/BRP;30\n000004218;r;40\n",
        "rinpersoon,age\n4217,30\n4218.0,40\n",
    ],
)
def test_keys_that_went_through_a_spreadsheet_find_their_persons(cli, tmp_path, persons):
    study = write(
        tmp_path,
        FAMILIENETWERK2021TABV1_csv=HEADER + "R;000004217;R;000004218;301\nR;000004218;S;000004217;304\n",
        persons_csv=persons,
        study_toml=CBS + '[persons]\nfile = "persons.csv"\nattributes = ["age"]\n',
    )
    assert table(cli, study, "networks").select("persons", "isolated", "unlisted").row(0) == (3, 0, 1)
    assert stored_keys(study) == ["R|000004217", "R|000004218", "S|000004217"]
    write(tmp_path, persons_csv="RINPERSOONS;RINPERSOON;age\nR;9;30\n")
    ended = cli("run", study)
    assert (ended.status, "no key in common" in ended.err) == (2, True)


def test_a_year_takes_the_highest_version_of_each_layer(cli, tmp_path):
    for name, rows in {
        "FAMILIENETWERKTAB/FAMILIENETWERK2021TABV2.csv": 1,
        "FAMILIENETWERKTAB/FAMILIENETWERK2021TABV10.csv": 2,
        "FAMILIENETWERKTAB/FAMILIENETWERK2020TABV11.csv": 3,
        "FAMILIENETWERKTAB/geconverteerde data/FAMILIENETWERK2021TABV10.parquet": 4,
        "BURENNETWERKTAB/geconverteerde data/BURENNETWERK2021TABV1.parquet": 5,
    }.items():
        text = HEADER + "".join(f"R;1;R;{n + 2};{101 if 'BUREN' in name else 301}\n" for n in range(rows))
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if path.suffix == ".parquet":
            pl.read_csv(text.encode(), separator=";").write_parquet(path)
    study = write(tmp_path, study_toml=CBS)
    assert "of the years 2020, 2021" in cli("run", study).err
    write(tmp_path, study_toml=CBS + "year = 2021")
    assert table(cli, study, "inputs").select("file", "read").rows() == [
        ("BURENNETWERK2021TABV1.parquet", 5),
        ("FAMILIENETWERK2021TABV10.csv", 2),
    ]
    assert table(cli, study, "relations").select("layer", "relation", "label", "ties").rows() == [
        ("neighbours", 101, "close neighbour", 5),
        ("family", 301, "parent", 2),
    ]
    assert table(cli, study, "networks")["persons"].item() == 6


def test_all_codes_and_their_dutch_labels_are_known(cli, tmp_path, shared):
    with (shared / "spec/relation_codes.csv").open(encoding="utf-8") as file:
        codes = list(csv.DictReader(file))
    rows = "".join(f"R;1;R;2;{code['code']}\nR;1;R;3;{code['label_nl'].capitalize()}\n" for code in codes)
    relations = table(
        cli, write(tmp_path, BURENNETWERK2021TABV1_csv=HEADER + rows, study_toml=CBS), "relations"
    )
    assert relations.select("relation", "ties").rows() == [(int(code["code"]), 2) for code in codes]
    assert relations.group_by("layer", maintain_order=True).len()["len"].to_list() == [2, 1, 22, 2, 6]


def test_an_unknown_code_or_label_is_reported_with_its_rows(cli, tmp_path):
    rows = "R;1;R;2;501\n" + "R;1;R;3;599\n" * 3 + "R;1;R;4;Klasgenoot uni\n"
    study = write(
        tmp_path, KLASGENOTENNETWERK2021TABV1_csv=HEADER + rows + "R;1;R;5;731904\n", study_toml=CBS
    )
    ended = cli("run", study)
    assert ended.status == 2
    assert '"599" in 3 rows, "Klasgenoot uni" in 1 row, others in 1 row' in ended.err
    assert "731904" not in ended.err
    mended = CBS + 'layers = { other = [599] }\ncodes = { "klasgenoot uni" = 506 }'
    write(tmp_path, KLASGENOTENNETWERK2021TABV1_csv=HEADER + rows, study_toml=mended)
    found = table(cli, study, "relations").select("layer", "relation", "records").rows()
    assert found == [("school", 501, 1), ("school", 506, 1), ("other", 599, 3)]
    edit(study, "599", "599, 5001")
    assert 'no tie has the relation "5001"' in cli("run", study).err


def test_files_of_cbs_without_the_layout_are_refused(cli, tmp_path):
    study = write(tmp_path, t_csv=HEADER + "R;1;R;2;501\n", study_toml='[networks.n]\nties = "t.csv"')
    assert 'add layout = "cbs"' in cli("run", study).err


BITS = {"kin": 1, "work": 4, "school": 2**32, "household": 2**63, "unused": 2}


@pytest.fixture
def popnet(tmp_path):
    (folder := tmp_path / "mln").mkdir()
    masks = np.array([5, 2**32 + 1, 2**63 + 2**32, 4], np.uint64)
    sparse.save_npz(folder / "edges.npz", sparse.csr_array((masks, ([0, 0, 2, 3], [1, 2, 3, 2])), (5, 5)))
    nodes = pl.DataFrame({"id": range(5), "label": ["04", "03", "02", "01", "00"], "age": [5, 6, 7, 8, 8]})
    nodes.write_csv(folder / "nodes.csv.gz", compression="gzip")
    groups = {"kin": "home", "household": "home"}
    rows = "".join(
        f"{n},{name},{bit},{groups.get(name, '')}\n" for n, (name, bit) in enumerate(BITS.items(), 1)
    )
    (folder / "layers.csv").write_text("layer,label,binary,group\n" + rows)
    return write(tmp_path, study_toml='[networks.n]\nlayout = "popnet"\nties = "mln"')


def test_popnet_values_are_bitmasks_of_64_bits(cli, popnet, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_ROWS", 3)
    assert table(cli, popnet, "relations").select("layer", "label", "ties").rows() == [
        ("home", "kin", 2),
        ("home", "household", 1),
        ("work", "work", 2),
        ("school", "school", 2),
    ]
    assert table(cli, popnet, "networks").select("persons", "isolated", "ties").row(0) == (5, 1, 3)
    assert stored_keys(popnet) == ["01", "02", "03", "04"]


def test_a_change_in_any_file_of_a_popnet_folder_is_seen(cli, popnet):
    table(cli, popnet, "relations")
    edit(popnet.with_name("mln") / "layers.csv", "2,work,4", "2,work,8")
    assert "a bit that layers.csv does not list, such as 4" in cli("run", popnet).err


def test_pickled_nodes_are_refused(cli, popnet):
    (popnet.with_name("mln") / "nodes.csv.gz").rename(popnet.with_name("mln") / "nodes.pkl")
    ended = cli("run", popnet)
    assert (ended.status, "nodes.pkl is a pickle" in ended.err) == (2, True)


def test_new_knows_a_popnet_folder(cli, popnet):
    study = popnet.with_name("new.toml")
    assert cli("new", popnet.with_name("mln"), "-o", study).status == 0
    written = tomllib.loads(study.read_text())
    assert written["persons"]["id"] == "label"
    assert read_study(study)[0].networks["mln"].layers["home"] == ["1", "4"]
