"""The section of a study file for a network of ties."""

import os
from contextlib import suppress
from pathlib import Path

from engine.errors import InputError
from engine.reading.files import folded
from engine.reading.layouts import CBS_RELATION, cbs_files, cbs_year, is_popnet
from engine.reading.ties import USUAL_RELATION_COLUMNS, relation_named_after
from sessions.setup.draft import Input, Role
from sessions.setup.page import Page, code_of, key_of, one_or_more


def write_ties(page: Page, name: str, files: list[Input]) -> None:
    page.section("networks", name)
    if is_popnet(files[0].sample.path):
        page.set("layout", "popnet", "the keys and the layers come from the folder's other files")
        page.set("ties", page.path(files[0]))
    elif files[0].is_cbs:
        _cbs(page, files)
    else:
        _plain(page, name, files)


def _cbs(page: Page, files: list[Input]) -> None:
    page.set("layout", "cbs", "sets the keys, and the relation codes with their layers and labels")
    paths = [file.sample.path.absolute() for file in files]
    year, places = cbs_year(paths[0]), paths
    with suppress(InputError, ValueError):  # they may have other names, or lie on two drives
        folder = Path(os.path.commonpath([path.parent for path in paths]))
        places = [folder] if set(cbs_files([folder], year)) == set(paths) else paths
    remark = "" if places == paths else "of each layer, the highest version in this folder is read"
    page.set("ties", one_or_more([page.path(place) for place in places]), remark)
    page.set("year", year)
    page.form(files[0])
    relation = next((column.name for column in files[0].columns(Role.RELATION)), "")
    if folded(relation) != folded(CBS_RELATION):
        page.set("relation", relation or False)


def _plain(page: Page, name: str, files: list[Input]) -> None:
    page.set("ties", one_or_more([page.path(file) for file in files]))
    page.form(files[0])
    page.set("source", key_of(files[0], Role.SOURCE))
    page.set("target", key_of(files[0], Role.TARGET))
    relations = {file: column for file in files for column in file.columns(Role.RELATION)}
    if len(relations) == len(files) and len({column.name.casefold() for column in relations.values()}) == 1:
        page.set("relation", relations[files[0]].name)
    else:
        usual = " or ".join(USUAL_RELATION_COLUMNS)
        page.comment(f"A file with no column named {usual} is one relation, named after the file.")
    # Numbers make poor names for layers, so each file of numbered relations gives them its own name.
    layers = {
        relation_named_after(file.sample.path): sorted(map(int, column.distinct))
        for file, column in relations.items()
        if all(isinstance(code_of(label), int) for label in column.distinct)
    }
    codes = [code for members in layers.values() for code in members]
    if len(layers) > 1 and len(set(codes)) == len(codes):
        page.section("networks", name, "layers")
        for layer, members in layers.items():
            page.set(layer, members)
    elif relations:
        page.comment('Each relation is a layer of its own. To group some: layers = { name = ["a", "b"] }')
    labels = {
        code: column.cells.labels[code]
        for column in relations.values()
        for code in column.distinct
        if code in column.cells.labels
    }
    if labels:
        page.section("networks", name, "labels")
        for code, label in sorted(labels.items()):
            page.set(code, label)
