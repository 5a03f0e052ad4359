import tomllib

import pytest

from engine.errors import InputError
from sessions.editing import change_setting, settings_in


@pytest.mark.parametrize(
    ("place", "typed", "value"),
    [
        (("seed",), "7", 7),
        (("preset",), "standard", "standard"),
        (("embeddings", 0, "dimension"), "32, 64", [32, 64]),
        (("prediction", "estimators"), "linear, xgb", ["linear", "xgb"]),
        (("prediction", "trials"), "", None),
        (("persons", "where"), "district IN (1, 2)", "district IN (1, 2)"),
        (("persons", "missing"), "{ age = [-9] }", {"age": [-9]}),
        (("networks", "town", "layers"), '{ "a b" = ["chess"] }', {"a b": ["chess"]}),
        (("outcomes", "vote", "focus"), "no", "no"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_one_setting_changes_and_all_else_stays(town, place, typed, value, line_end):
    town.write_bytes(
        ("# Café [1]\n" + town.read_text().replace("[survey]", "# asked\n[survey]  # 2023"))
        .replace("\n", line_end)
        .encode()
    )
    expected = section = tomllib.loads(town.read_text(encoding="utf-8"))
    for key in place[:-1]:
        section = section[key]
    section.update({place[-1]: value}) if value is not None else section.pop(place[-1])
    change_setting(town, place, typed)
    text = town.read_bytes().decode()
    assert tomllib.loads(text) == expected
    assert text.startswith("# Café [1]")
    assert f"# asked{line_end}[survey]  # 2023{line_end}" in text
    assert "\n" not in text.replace(line_end, "")


def test_a_section_that_is_not_written_is_added(town):
    town.write_text(town.read_text().partition("[[embeddings]]")[0])
    defaults = {setting.name: (setting.written, setting.default) for setting in settings_in(town)}
    assert defaults["embeddings.1.num_walks"] == ("", "40")
    change_setting(town, ("embeddings", 0, "num_walks"), "5")
    change_setting(town, ("prediction", "folds"), "3")
    study = tomllib.loads(town.read_text())
    assert (study["embeddings"], study["prediction"]) == ([{"num_walks": 5}], {"folds": 3})


def test_a_wrong_value_leaves_the_file_as_it_was(town):
    before = town.read_bytes()
    with pytest.raises(InputError, match='did you mean "mood"'):
        change_setting(town, ("outcomes", "vote", "covariates"), "age, modo")
    assert town.read_bytes() == before
