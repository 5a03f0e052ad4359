import io
import json
import re
from pathlib import Path

import polars as pl
import pytest
from rich.console import Console
from town import edit, edit_table, in_new_process

import tiescope
from sessions.tables import Tables
from tui import progress
from tui.app.panes import PANES
from tui.draw.charts import Page
from tui.draw.look import ASCII, UNICODE
from tui.draw.tracks import Scale, axis, bar, box, dots, histogram, interval
from tui.printing import print_table
from tui.views.catalogue import VIEWS
from tui.views.view import Scene


def test_marks_stand_where_their_values_are():
    scale = Scale(-2, 8, 11, reference=0)
    assert interval(5, 3, 8, scale, ASCII).plain == "  |  [-*--]"
    assert box(4, 1, scale, ASCII).plain == "  |  :#:   "
    assert box(None, None, scale, ASCII).plain == "  |        "
    assert dots([-2, 1, 7, 8], [0, 5, 10, None], scale, ASCII).plain == "o |+     *x"
    assert histogram([(1.5, 2.5, 8), (2.5, 4.5, 4)], scale, UNICODE).plain == "    █▂▂    "
    assert bar(6, Scale(0, 10, 5), UNICODE).plain == "▇▇▇  "
    assert axis(Scale(-10, 10, 25, 0), ASCII).plain == "-10.0 ----- 0 ------ 10.0"


@pytest.mark.parametrize(("width", "look"), [(80, UNICODE), (120, UNICODE), (80, ASCII)])
def test_every_chart_fits_the_page(finished, width, look):
    tables = tiescope.open(finished).results()
    for name in set(VIEWS) & set(tables.names):
        console = Console(file=io.StringIO(), width=1000)
        console.print(*VIEWS[name](tables[name], Scene(tables, Page(width, look))))
        text = console.file.getvalue()
        drawn = [line for line in text.splitlines() if "  " in line]
        assert drawn, name
        assert max(map(len, drawn)) <= width, name
        assert text.isascii() or look is UNICODE


def test_a_run_prints_scores_predictors_utility_and_findings(finished, cli):
    ended = cli("run", finished)
    parts = [
        "Scores on held-out persons",
        "Top predictors",
        "Edge utility x 1000",
        "As an addition, embeddings beat",
    ]
    assert [ended.out.index(part) for part in parts] == sorted(ended.out.index(part) for part in parts)
    assert "0 steps computed" in ended.err
    scores = cli("show", finished, "scores", "--csv").table.filter(feature_set="covariates")
    assert f"{scores['score'].mean():.3f}" in ended.out


def test_every_table_prints_in_every_form(finished, cli):
    listed = cli("show", finished, "--csv").table
    assert set(listed["state"]) == {"ready"}
    for name in listed["table"]:
        assert cli("show", finished, name, "--csv").table.height == len(
            json.loads(cli("show", finished, name, "--json").out)
        )
        for form in ([], ["--rows"]):
            ended = cli("show", finished, name, *form)
            assert ended.status == 0, ended.err
            assert ended.out.strip()


@pytest.mark.parametrize(("width", "rows", "shared"), [(200, 500, 0), (60, 500, 1), (12, 166, 1)])
def test_rows_take_about_500_lines_on_any_page(monkeypatch, capsys, width, rows, shared):
    monkeypatch.setattr("tui.draw.look.REDIRECTED_WIDTH", width)
    wide = pl.DataFrame(
        {"embedding": "e" * 50, "position": range(900), "ties": 7 * pl.int_range(900, eager=True)}
    )
    print_table(Tables.of({"utility": wide}), "utility", "rows", {})
    out = capsys.readouterr().out
    assert 498 <= len(out.splitlines()) < 515
    assert f"The first {rows} of 900 rows" in " ".join(out.split())
    assert out.count("embedding:") == shared
    assert f"{7 * (rows - 1):,}" in out


def test_a_dimension_can_be_chosen(finished, cli):
    assert "dimension 3" in cli("show", finished, "utility", "--dimension", 3).out
    assert set(cli("show", finished, "strength", "--dimension", 0, "--csv").table["dimension"]) == {0}
    assert "use 0 to 3" in cli("show", finished, "utility", "--dimension", 9).err


def test_labels_stay_text_in_a_terminal_a_spreadsheet_and_an_old_code_page(finished, cli):
    labels = {"chess": "=1+1", "rowing": "[/b] \x1b[2J 北"}
    edit_table(finished.with_name("persons.csv"), pl.col("side").replace(labels))
    edit(finished, "leisure", '"income [euro]"')
    assert cli("run", finished).status == 0
    assert "income [euro]" in cli("show", finished, "utility").out
    assert "[/b] ?[2J 北" in cli("show", finished, "strength").out
    assert set(cli("show", finished, "strength", "--csv").table["level"]) == {"'=1+1", labels["rowing"]}
    assert {row["level"] for row in json.loads(cli("show", finished, "strength", "--json").out)} == {
        *labels.values()
    }
    assert (
        in_new_process("-m", "tiescope", "show", finished, "strength", PYTHONIOENCODING="cp1252").status == 0
    )


def test_redirected_progress_is_plain_lines_with_the_time_left(monkeypatch, capsys):
    clock = iter([0, 4, 24, 104])
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    with progress.showing("embed") as report:
        report(0, 100)
        report(20, 100)
    assert capsys.readouterr().err == "embed: 20%, about 80 s left\nembed: done in 2 min\n"


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"polars", "pydantic.main", "numpy"}),
        (["run", "."], {"numba", "torch", "sklearn", "xgboost", "pandas", "scipy", "optuna", "numpy"}),
    ],
)
def test_quick_commands_load_no_heavy_library(finished, arguments, unwanted):
    ended = in_new_process("-X", "importtime", "-m", "tiescope", *arguments, cwd=finished.parent)
    loaded = {line.split("|")[-1].strip() for line in ended.err.splitlines()}
    assert ended.status == 0
    assert "typer" in loaded
    assert not loaded & unwanted


def test_each_published_figure_is_where_the_manual_says():
    page = (Path(__file__).parents[2] / "docs" / "figures.md").read_text(encoding="utf-8")
    listed = re.findall(r"\| `(\w+)` \| (\d) \| (.+) \|", page)
    assert len(listed) == 23
    for table, pane, title in listed:
        assert {view.title: view.table for view in PANES[int(pane) - 1].views}[title] == table
        assert table in VIEWS
