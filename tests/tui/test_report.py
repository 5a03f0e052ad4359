import re
import shutil
import warnings
import zipfile
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib.style
import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from made_up_release import hide, made_up, write_release
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from town import everything_under, in_new_process, key

import tiescope
from sessions.findings.summary import findings
from sessions.tables import Tables
from tui.report import saving
from tui.report.atlas import Atlas
from tui.report.catalogue import VIEWS, exhibits_of
from tui.report.exhibits import Listing, Plate
from tui.report.findings import released_findings
from tui.report.methods import methods
from tui.report.release import Release
from tui.report.style import SETTINGS, WIDTHS

AWKWARD = ["<b>bold</b>", "$x$ and $\\nosuch$", "=1+1", "../../up", "_x & {0} -->"]
WHOLE = made_up()
FEW = {name: WHOLE[name] for name in ("study", "networks", "relations")}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


@pytest.fixture(autouse=True)
def _style():
    with matplotlib.style.context(["default", SETTINGS]):
        yield


def shown(frames, kind=Plate):
    sections, _ = exhibits_of(Release.of(frames).tables)
    return [exhibit for exhibits in sections.values() for exhibit in exhibits if isinstance(exhibit, kind)]


def plate(frames, kind):
    return next(found for found in shown(frames) if found.kind == kind)


def dots(axes):
    """Return the marks on a track from top to bottom, each with its name in the legend."""
    marks = [line for line in axes.lines if line.get_linestyle() == "None"]
    found = sorted((y, x, line.get_label()) for line in marks for x, y in line.get_xydata())
    return [(pytest.approx(x), name) for _, x, name in found]


def said(frames):
    return "\n".join(sentence for part in released_findings(Release.of(frames)).values() for sentence in part)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_view_is_drawn_and_awkward_labels_stay_text(cli, tmp_path):
    release = write_release(made_up(AWKWARD, label=AWKWARD[0] + AWKWARD[1]), tmp_path / "export" / "release")
    before = contents(release)
    ended = cli("report", release.parent, "--format", "svg", "--jobs", 1)
    assert ended.status == 0, ended.err
    assert contents(release) == before
    report = release.parent / "report"
    page = Page(report / "index.html")

    assert "Views that this release cannot support" not in page.texts
    assert not page.all("b")
    assert not page.all("script")
    assert AWKWARD[0] + AWKWARD[1] in page.texts
    assert next(text for text in page.texts if text in ("Findings", "Methods", "Networks")) == "Findings"
    files = sorted((report / "figures").iterdir())
    assert all(re.fullmatch(r"\d\d-[a-z-]+\.svg", file.name) for file in files)
    assert {path.name for path in report.iterdir()} == {"index.html", "figures"}
    links = {link["href"] for link in page.all("a") if not link["href"].startswith("#")}
    assert links == {f"figures/{file.name}" for file in files}
    for image, file in zip(page.all("img"), files, strict=True):
        assert b64decode(image["src"].removeprefix("data:image/svg+xml;base64,")) == file.read_bytes()
        assert len(image["alt"]) > 30
        width = float(ElementTree.parse(file).getroot().get("width").removesuffix("pt")) / 72
        assert min(abs(width - usual) for usual in WIDTHS) < 0.01
    utility = ElementTree.parse(next(file for file in files if file.name.endswith("-utility.svg")))
    texts = {text.text for text in utility.iter("{http://www.w3.org/2000/svg}text")}
    assert texts >= {f"{100 + at} {label}" for at, label in enumerate(AWKWARD)}


def test_the_same_release_gives_the_same_bytes_whatever_the_users_settings(cli, tmp_path):
    frames = FEW | {name: WHOLE[name] for name in ("regions", "region_strength")}
    release = write_release(frames, tmp_path / "export" / "release")
    assert cli("report", release, "-o", tmp_path / "first").status == 0
    (home := tmp_path / "home").mkdir()
    (tmp_path / "matplotlibrc").write_text("font.size: 30\nsavefig.bbox: tight\ntext.usetex: True\n")
    shutil.make_archive(tmp_path / "sent", "zip", write_release(frames, tmp_path / "tabs", "txt"))
    ended = in_new_process(
        "-m", "tiescope", "report", "sent.zip", cwd=tmp_path, HOME=str(home), PYTHONHASHSEED="5"
    )
    assert ended.status == 0, ended.err
    written = contents(tmp_path / "sent-report")
    assert written == contents(tmp_path / "first")
    starts = {path.suffix: text[:5] for path, text in written.items()}
    assert starts == {".html": b"<!DOC", ".svg": b"<?xml", ".pdf": b"%PDF-", ".png": b"\x89PNG\r"}
    assert not list(home.iterdir())


def test_the_number_of_cores_changes_no_byte(tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "FILES_PER_WORKER", 1)
    plates = [plate(WHOLE, kind) for kind in ("ladder", "communities-dsci")]
    for jobs in (1, 2):
        (folder := tmp_path / str(jobs)).mkdir()
        assert len(list(saving.save_all(plates, folder, ["svg", "pdf"], jobs))) == 2
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_letters_that_the_font_lacks_are_pointed_out(cli, tmp_path):
    release = write_release({"relations": made_up(["家族", "work"])["relations"]}, tmp_path / "release")
    assert "lacks some letters" in cli("report", release, "--format", "png").err


def test_the_checkers_files_are_not_read(cli, tmp_path):
    export = write_release(FEW, tmp_path / "export" / "release").parent
    write_release(
        FEW | {"networks": FEW["networks"].with_columns(network=pl.lit("SECRET"))}, export / "checker"
    )
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for path in sorted(export.rglob("*")):
            archive.write(path, path.relative_to(tmp_path))
    for source in (export, tmp_path / "all.zip"):
        assert cli("report", source, "-o", tmp_path / "out", "--format", "svg").status == 0
        assert b"register has 9,000 persons" in (written := everything_under(tmp_path / "out"))
        assert b"SECRET" not in written


def test_a_new_report_replaces_the_old_one_and_nothing_else(cli, tmp_path):
    release, out = write_release(FEW, tmp_path / "release"), tmp_path / "report"
    cli("report", release, "--format", "png")
    (out / "figures" / "01-mine.png").write_text("mine")
    assert cli("report", release, "--format", "svg").status == 0
    assert {path.name for path in contents(out)} == {"index.html", "01-relations.svg", "01-mine.png"}

    before = contents(out)
    (release / "networks.csv").write_text("network;persons\n")
    assert "networks.csv" in cli("report", release).err
    assert contents(out) == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nowhere"], "There is no nowhere"),
        (["site"], "is not a release"),
        (["site/index.html"], "cannot be read as a zip"),
        (["empty.zip"], "empty.zip is not a release"),
        (["release", "-o", "release/figures"], "is inside the release"),
        (["release", "-o", "site"], "is not a report"),
    ],
)
def test_refusals_leave_nothing_behind(cli, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    write_release(FEW, tmp_path / "release")
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "index.html").write_text("my own page")
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    before = contents(tmp_path), set(tmp_path.rglob("*"))
    ended = cli("report", *words)
    assert (ended.status, message in ended.err) == (2, True), ended.err
    assert (contents(tmp_path), set(tmp_path.rglob("*"))) == before


def test_utility_is_oriented_marked_and_hidden_where_it_should_be():
    frames = hide(WHOLE, "utility", pl.col("label") == "rowing", "ties", "mean", "sd")
    figure = plate(frames, "utility").draw()
    assert dots(figure.axes[0]) == [(-1, "stable over seeds"), (-3, "not stable")]
    assert [text.get_text() for text in figure.axes[0].texts] == ["hidden"]
    spans = [segment[:, 0].tolist() for segment in figure.axes[1].collections[0].get_segments()]
    np.testing.assert_allclose(spans, [[-9, 7], [-11, 5]])
    assert 'Positive means a higher chance of vote = "yes"' in plate(frames, "utility").caption


def test_a_sign_is_not_explained_without_the_tables_that_explain_it():
    def caption(*without):
        return plate({name: rows for name, rows in WHOLE.items() if name not in without}, "utility").caption

    assert "the sign says nothing" in caption("selected")
    assert "does not tell whether this dimension is more than noise" in caption("verdicts")
    noise = WHOLE | {"selected": WHOLE["selected"].with_columns(outranks_shuffled=False)}
    assert "is noise" in plate(noise, "utility").caption
    assert {name for _, name in dots(plate(noise, "utility").draw().axes[0])}.isdisjoint(
        {"stable over seeds"}
    )


def test_the_extreme_pairs_change_sides_with_the_direction():
    highest, lowest, *_ = plate(WHOLE, "extreme-pairs").draw().axes
    assert [highest.get_title("left"), lowest.get_title("left")] == [
        "(A) Highest utility, 1 pair",
        "(B) Lowest utility, 2 pairs",
    ]
    np.testing.assert_allclose(highest.collections[-1].get_segments(), [[(3500, 500), (500, 2500)]], atol=1)


def test_a_hidden_count_is_not_rebuilt_from_its_share():
    frames = hide(WHOLE, "sample_levels", pl.col("level").eq_missing("f"), "persons")
    (listing,) = (table for table in shown(frames, Listing) if table.title.startswith("Categorical"))
    assert listing.rows[0] == ["gender", "f", "hidden", "hidden"]
    assert listing.rows[2] == ["", "(missing)", "1,000", "33.3%"]


def test_hidden_regions_are_hatched_and_centroids_keep_their_aspect():
    frames = hide(WHOLE, "region_strength", pl.col("region") == "R5", "q")
    filled, hatched = plate(frames, "region-strength").draw().axes[0].collections
    assert (len(filled.get_paths()), bool(hatched.get_hatch())) == (15, True)
    assert hatched.get_paths()[0].contains_point((1500, 1500))

    regions = WHOLE["regions"].with_columns(
        x=pl.col("x") / 5000, y=58.5 + pl.col("y") / 5000, in_degrees=True
    )
    across, up = np.ptp(list(Atlas.of(Tables.of({"regions": regions})).centres.values()), axis=0)
    assert across / up == pytest.approx(0.5)  # at 60 degrees north


def test_a_lake_stays_open_and_only_borders_between_parents_are_heavy():
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
    lake = pl.DataFrame(400.0 + 200 * square, ["x", "y"]).select(
        pl.lit("R0").alias("region"), pl.lit(99, pl.Int64).alias("ring"), "x", "y"
    )
    atlas = Atlas.of(Tables.of(WHOLE | {"region_shapes": pl.concat([WHOLE["region_shapes"], lake])}))
    assert sorted(atlas.parent_borders) == [((2000, y), (2000, y + 1000)) for y in range(0, 4000, 1000)]
    figure, (axes,), _ = atlas.sheet(1)
    atlas.paint(axes, dict.fromkeys(atlas.outlines, "black"))
    (canvas := FigureCanvasAgg(figure)).draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1]
    places = axes.transData.transform([(500, 500), (200, 200)]).astype(int)
    assert [pixels[y, x, 0] for x, y in places] == [255, 0]


@pytest.mark.parametrize("relations", [1, 33, 70])
def test_no_text_leaves_its_figure_or_covers_another(relations):
    names = [f"{'a relation with a very long name ' * (at % 7 == 0) * 3}{at}" for at in range(relations)]
    frames = made_up(names, embeddings=171 if relations == 1 else 1, metric="r2")
    plates = [found for found in shown(frames) if "(second best)" not in found.title]
    drawn = [found.draw() for found in plates if found.kind in ("utility", "models")]
    assert sum(len(dots(figure.axes[0])) for figure in drawn[1:]) == relations
    for figure in drawn:
        assert figure.get_size_inches()[1] < 9.7
        renderer = FigureCanvasAgg(figure).get_renderer()
        texts = [*figure.texts, *(axes.xaxis.label for axes in figure.axes)]
        figure.draw_without_rendering()
        boxes = [
            text.get_window_extent(renderer) for text in texts if isinstance(text, Text) and text.get_text()
        ]
        assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_missing_views_are_listed_with_their_reason():
    frames = hide(WHOLE, "ladder", pl.lit(True), "score", "gain", "lower", "upper", "verdict", "credited")
    frames = {
        name: rows for name, rows in frames.items() if name not in ("sensitivity", "region_shapes", "regions")
    }
    reasons = {gap.title: gap.reason for gap in exhibits_of(Release.of(frames).tables)[1]}
    assert "explain.second_best" in reasons["The sensitivity rerun"]
    assert "hidden" in reasons["The ladder of baselines for vote"]
    assert "neither outlines" in reasons["Maps of the communities"]
    _, gaps = exhibits_of(Tables.of({}))
    assert all(any(view.title in gap.title for gap in gaps) for view in VIEWS)


def test_with_nothing_hidden_the_findings_are_the_terminals():
    stored = WHOLE | {
        "region_networks": WHOLE["region_networks"].with_columns(without_region=0),
        "region_coverage": WHOLE["region_coverage"].with_columns(reason=pl.lit("no centroid")),
    }
    assert released_findings(Release.of(stored)) == findings(Tables.of(stored))


@pytest.mark.parametrize(
    ("name", "where", "columns", "false", "true"),
    [
        (
            "utility",
            pl.col("label") == "chess",
            ["ties", "mean"],
            'highest for "chess"',
            "among the relation types shown",
        ),
        (
            "importance",
            pl.col("feature") == "dimension 3",
            ["importance"],
            "are dimension 3",
            "hidden are not ranked",
        ),
        (
            "stability",
            pl.col("stable"),
            ["mean", "size", "stable"],
            "seeds.\n",
            "Hidden patterns are not counted",
        ),
        (
            "region_correlations",
            pl.col("variable") == "age",
            ["r"],
            "closely with age",
            "among the correlations shown",
        ),
        ("ladder", pl.col("adds") == "region", ["gain", "credited"], "The gain over|Not tested", "What held"),
        (
            "verdicts",
            pl.col("b") == "chance",
            ["difference", "verdict"],
            "better than chance|high means",
            "This rests on",
        ),
        (
            "coverage",
            pl.lit(True),
            ["with_ties"],
            "None of them|reaches fewer",
            "This rests on 3,000 of the 3,400",
        ),
        ("linkage", pl.lit(True), ["persons"], "3,400", "This rests on 3,000"),
        (
            "selected",
            pl.col("outcome") != "vote",
            ["dimension", "outranks_shuffled"],
            "confirms nothing",
            "matters most",
        ),
        ("sensitivity", pl.lit(True), ["rank_correlation"], "No pattern has enough", "Stable over"),
        ("consensus", pl.lit(True), ["communities"], "no ties between regions", "AMI"),
    ],
)
def test_no_sentence_becomes_false_when_cells_are_hidden(name, where, columns, false, true):
    sentences = said(hide(WHOLE, name, where, *columns))
    assert not re.search(false, sentences)
    assert true in sentences


def test_classes_are_named_only_if_all_of_them_are():
    classes = pl.DataFrame({"outcome": "vote", "class": ["yes", "no"], "persons": [2000, 1000]})
    assert 'The classes are "yes", "no"' in said(WHOLE | {"classes": classes})
    assert "The classes are" not in said(
        WHOLE | {"classes": classes.with_columns(pl.col("class").replace("no", "(hidden)"))}
    )


def test_a_headline_on_regions_says_that_some_are_left_out():
    note = {"section": "notes", "key": "region_correlations", "value": "Only those shown."}
    about = {"target": pl.lit("q"), "variable": pl.lit(WHOLE["regions"]["outcome_column"][0])}
    clear = WHOLE["region_correlations"].with_columns(r=0.9, partial_r=0.9, **about)
    frames = WHOLE | {
        "study": pl.concat([WHOLE["study"], pl.DataFrame([note])]),
        "region_correlations": clear,
    }
    assert released_findings(Release.of(frames))["In short"][-1].endswith("held fixed. Only those shown.")


def test_fewer_vectors_are_pointed_out_only_against_a_known_count():
    fewer = WHOLE | {
        "embedding_coverage": WHOLE["embedding_coverage"].with_columns(with_vector=pl.Series([2950, 900]))
    }
    unembedded = pl.DataFrame({"outcome": ["vote"], "network": ["online"], "with_ties": [None]})
    assert "only 900 have a vector" in said(fewer | {"coverage": pl.concat([WHOLE["coverage"], unembedded])})
    assert "these matter" in said(hide(WHOLE, "coverage", pl.lit(True), "with_ties"))


def test_a_table_that_was_not_exported_is_not_said_to_be_not_computed():
    sentences = said(
        {name: rows for name, rows in WHOLE.items() if name not in ("explained", "stability", "ladder")}
    )
    assert not re.search("No model is explained|other seeds|whole ladder", sentences)


KEYS = {"rung", "bin", "decile", "draw", "fold", "range", "ring", "dimension", "dine", "in_degrees", "pinned"}
CELLS = [
    (name, column)
    for name, rows in WHOLE.items()
    for column, kind in rows.schema.items()
    if (kind != pl.String or column == "verdict")
    and (column not in KEYS or name == "selected")
    and name not in ("example_tie", "region_shapes")
]


@settings(max_examples=15, phases=[Phase.generate])  # a smaller seed is no simpler
@given(st.integers(0, 2**32), st.sampled_from([0.1, 0.5, 1.0]))
def test_any_values_and_tables_may_be_missing(seed, share):
    random, frames = np.random.default_rng(seed), WHOLE
    for name, column in CELLS:
        if random.random() < 0.2:
            frames = hide(frames, name, pl.lit(pl.Series(random.random(frames[name].height) < share)), column)
    frames = {
        name: rows if random.random() > 0.05 else rows.clear()
        for name, rows in frames.items()
        if random.random() > 0.1
    }
    release, exhibits = Release.of(frames), shown(frames, (Plate, Listing))
    plates = [exhibit for exhibit in exhibits if isinstance(exhibit, Plate)]
    with warnings.catch_warnings(action="error"):
        for at in random.choice(len(plates), 3):
            plates[at].draw()
    texts = [said(frames), *methods(release), *(str(vars(e) | {"draw": ""}) for e in exhibits)]
    assert not (wrong := re.findall(r".{0,80}(?:None(?! of)|\bnan\b).{0,20}", "\n".join(texts))), wrong


def test_the_methods_come_from_the_study():
    text = " ".join(methods(Release.of(made_up(embeddings=171))))
    for words in (
        "32, 64 or 128 dimensions",
        "in 171 combinations",
        "5 outer and 3 inner folds",
        "37 trials",
        "logistic regression) and gradient-boosted trees",
        "The covariates were age and gender",
        "with 5 seeds",
        "1,000 runs",
        "tiescope 0.1.0, with seed 7",
    ):
        assert words in text
    read = WHOLE | {"embeddings": WHOLE["embeddings"].with_columns(method=pl.lit("file"))}
    assert "5 seeds of DINE alone" in " ".join(methods(Release.of(read)))
    assert plate(read, "stability").title.endswith("5 seeds of DINE alone")
    assert "ridge regression" in " ".join(methods(Release.of(made_up(metric="r2"))))
    assert "SHAP" not in " ".join(methods(Release.of(FEW)))


@pytest.mark.parametrize("rules", ["cbs", "denmark", "opensafely", "acro"])
def test_a_study_is_exported_and_reported(cli, finished, tmp_path, rules):
    assert cli("export", finished, "-o", tmp_path / "request", "--rules", rules).status == 0
    ended = cli("report", tmp_path / "request" / "release.zip", "--format", "svg")
    assert ended.status == 0, ended.err
    report = tmp_path / "request" / "report"
    texts = Page(report / "index.html").texts
    in_terminal = findings(tiescope.open(finished).results())
    assert set(in_terminal["In short"]) <= set(texts)
    assert in_terminal["Outcome vote"][0] in texts
    assert any("5 outer and 3 inner folds" in text for text in texts)
    assert any("rounded to the nearest 5" in text for text in texts) == (rules == "opensafely")
    written = b"".join(path.read_bytes() for path in report.rglob("*.svg")) + " ".join(texts).encode()
    assert not any(key(number).encode() in written for number in range(400))
