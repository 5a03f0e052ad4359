"""The commands that a new user types: in the README, the page on installing and the tutorial."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer

import dev
import tiescope
from sessions.tables import DESCRIPTIONS
from tui.commands import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = ["README.md", "docs/installing.md", "docs/tutorial.md"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    lines = re.findall(r"^(?:python -m )?tiescope (.*)", "".join(blocks(page, "console")), re.MULTILINE)
    return [words for line in lines if (words := shlex.split(line, comments=True))]


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_option_exists(page):
    known = typer.main.get_command(app).commands
    assert commands(page)
    for name, *words in commands(page):
        given = known[name].make_context(name, words).params
        if name == "show":
            assert given["table"] in (None, *DESCRIPTIONS)


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_to_a_file_and_heading(page):
    source = ROOT / page
    for file, heading in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", source.read_text(encoding="utf-8")):
        text = (source.parent / file if file else source).read_text(encoding="utf-8")
        titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert heading in ("", *(title.lower().replace(" ", "-") for title in titles)), file


def test_the_tutorial_makes_a_study_that_takes_its_edit(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    typed = {words[0]: words for words in commands("docs/tutorial.md")}
    for name in ("sample", "new"):
        ended = cli(*typed[name])
        assert ended.status == 0, ended.err
    study = Path(typed["run"][1])
    with study.open("a", encoding="utf-8") as file:
        file.writelines(blocks("docs/tutorial.md", "toml"))
    opened = tiescope.open(study)
    opened.run("network", progress=False)
    assert {"vocational school", "university"} <= set(opened.table("relations")["label"])


def test_every_library_has_a_lower_bound_to_test():
    pyproject = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    project = tomllib.loads(pyproject)["project"]
    extras = project["optional-dependencies"]
    pinned = dict(pin.split("==") for pin in dev.lower_bounds(pyproject))
    for requirement in project["dependencies"] + extras["cluster"] + extras["cuda"]:
        name = re.split(r"[\[>;]", requirement)[0]
        assert f">={pinned[name]}" in requirement
