"""A draft as a study file, with comments that say what was guessed."""

import shlex
import tomllib
from collections.abc import Sequence
from pathlib import Path

from engine.errors import InputError, listed
from engine.reading.answers import NAMED_FROM
from engine.reading.columns import natural_order, without
from engine.reading.files import folded
from engine.reading.ties import USUAL_RELATION_COLUMNS
from sessions.planning import check_headers
from sessions.sections import StudyFile
from sessions.setup import names
from sessions.setup.draft import (
    ATTRIBUTES,
    FLOWS,
    GEOGRAPHY,
    Draft,
    Holds,
    Input,
    Question,
    Role,
    columns_in,
)
from sessions.setup.guessing import columns_agree
from sessions.setup.outcomes import (
    MOST_CLASSES_SHOWN,
    described,
    likely_outcomes,
    named_classes,
    question_about,
)
from sessions.setup.page import CONTROL, Page, code_of, form_of, key_of
from sessions.setup.samples import Column
from sessions.setup.tie_sections import write_ties
from sessions.study_file import checked, read_study
from sessions.toml_text import toml_value

MOST_LIKELY = 8
REMARKS = {
    Role.HOUSEHOLD: "housemates stay together when models are tested",
    Role.REGION: "where each person lives",
    Role.X: "centroids, in metres",
    Role.LAT: "centroids, in degrees",
    Role.PARENT: "communities are compared with these",
}


def refuse_existing(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} already exists, and is never overwritten.", "choose another name.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}.", "make it, or choose another place.")


def save(draft: Draft, path: Path) -> None:
    """Write a new study file that passes the checks with which a run begins."""
    refuse_existing(path)
    text = study_text(draft, path.parent)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    try:
        check_headers(read_study(path)[0])
    except BaseException:
        path.unlink()
        raise


def study_of(draft: Draft, folder: Path) -> StudyFile:
    """Return the study as it would be read from a file in `folder`, or refuse."""
    study = checked(StudyFile, tomllib.loads(study_text(draft, folder)), "", folder)
    check_headers(study)
    return study


def run_command(path: Path, verb: str = "run") -> str:
    return f"tiescope {verb} " + shlex.quote(path.as_posix()).replace("'", '"')


def left_out(draft: Draft) -> dict[Input, str]:
    """Return the files that the study cannot use, each with the reason."""
    reasons = {file: file.unused_because or "you left it out" for file in draft.holding(Holds.UNUSED)}
    regions = draft.table(Holds.REGIONS, Holds.STATISTICS)
    if not columns_in(regions, Role.POPULATION):
        reasons |= dict.fromkeys(draft.holding(*FLOWS), "flows need a table of regions with their population")
    networks = draft.networks(Holds.TIES)
    for file in draft.holding(Holds.OWN_PERSONS):
        if file.network not in networks:
            reasons[file] = "it belongs to no network of ties"
    tables = [draft.table(Holds.OWN_PERSONS, network=name) or draft.table(Holds.PERSONS) for name in networks]
    has_flows = any(file not in reasons for file in draft.holding(*FLOWS))
    if not (regions and (has_flows or any(columns_in(table, Role.REGION) for table in tables))):
        reason = "no network can be placed in the regions" if regions else "there is no table of regions"
        reasons |= dict.fromkeys([*regions, *draft.holding(Holds.SHAPES, Holds.MERGES)], reason)
    for kind in (Holds.SHAPES, Holds.MERGES, Holds.LINK):
        reasons |= dict.fromkeys(draft.holding(kind)[1:], "a study takes one such file")
    if not draft.holding(Holds.SURVEY):
        reasons |= dict.fromkeys(draft.holding(Holds.LINK), "there is no survey to link")
    return reasons


def refuse_unfinished(draft: Draft) -> None:
    """Refuse roles that no study file can state."""
    for file in draft.inputs:
        if lacking := file.lacks():
            problem = f"{file.sample.name} ({file.holds}) has no column for {listed(lacking)}."
            raise InputError(problem, "give a column that role, or say that the file holds something else.")
    for file in draft.holding(Holds.TIES):
        usual = file.sample.named("|".join(USUAL_RELATION_COLUMNS))
        if usual and not file.columns(Role.RELATION):
            problem = f'{file.sample.name}: a column named "{usual[0].name}" is read as the relation.'
            raise InputError(problem, "give it that role, or rename it in the file.")
    for name, (first, *more) in draft.networks(Holds.TIES).items():
        for file in more:
            if not columns_agree(first, file):
                raise InputError(
                    f'{first.sample.name} and {file.sample.name} are both in network "{name}", but '
                    "their columns of sources, targets or relations have different names.",
                    "give the same columns these roles in both, or make one a network of its own.",
                )


def study_text(draft: Draft, folder: Path) -> str:
    refuse_unfinished(draft)
    unused = left_out(draft)
    used = Draft([file for file in draft.inputs if file not in unused], draft.question, draft.preset)
    if not (used.holding(Holds.TIES, *FLOWS) or (used.question and used.question.covariates)):
        reasons = "".join(f" {file.sample.name}: {reason}." for file, reason in list(unused.items())[:3])
        raise InputError(
            f"The files give nothing to run.{reasons}",
            "add a file of ties (a row for each pair of persons), or flows with their table of regions.",
        )
    page = Page(folder)
    page.comment("Roles were guessed from the first rows of each file: read them through.")
    page.comment("Paths are relative to this file. `tiescope check` reports links, losses and costs.")
    for file, reason in unused.items():
        page.comment(f"Not used: {page.path(file)}{file.sample.sheet_in_brackets}: {reason}.")
    page.lines.append("")
    page.set("seed", 1)
    page.set("preset", draft.preset, '"quick" is for a first look; "standard" walks more and tunes longer')
    if persons := used.table(Holds.PERSONS):
        _persons(page, ["persons"], persons, used.question)
    networks = used.networks(Holds.TIES)
    for name in sorted(networks, key=lambda name: not networks[name][0].is_cbs):  # the register comes first
        write_ties(page, name, networks[name])
        if own := used.table(Holds.OWN_PERSONS, network=name):
            _persons(page, ["networks", name, "persons"], own, None)
    regions = used.table(Holds.REGIONS, Holds.STATISTICS)
    for file in used.holding(*FLOWS):
        _flows(page, file, columns_in(regions, Role.POPULATION)[0])
    if survey := used.table(Holds.SURVEY):
        _survey(page, survey, used.holding(Holds.LINK), used.question)
    _outcome(page, used)
    if regions:
        _regions(page, used, regions)
    return "\n".join(page.lines) + "\n"


def _names(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns]


def _table(page: Page, table: list[Input], *roles: Role) -> None:
    """Write the files of a table, and the columns that have one of the `roles`."""
    first, *more = table
    page.set("file", page.path(first))
    page.form(first)
    page.set("id", key_of(first))
    joins = [{"file": page.path(file), **form_of(file), "id": key_of(file)} for file in more]
    page.set("join", joins, "these add columns")
    seen: set[str] = set()
    for file in table:
        own = {folded(column.name): column.name for column in file.columns(*ATTRIBUTES, Role.VARIABLE)}
        if again := [name for same, name in own.items() if same in seen]:
            remark = 'Give it prefix = "..." in join to use its own too.'
            page.comment(
                f"{file.sample.name} has {listed(again)} as well, but the earlier file's count. {remark}"
            )
        seen |= own.keys()
    for role in roles:
        page.set(role, next(iter(_names(columns_in(table, role))), None), REMARKS.get(role, ""))


def declared_missing(table: list[Input], question: Question | None = None) -> dict[str, list[str]]:
    """Return, by column in use, the codes that seem to mean "no answer"."""
    used = columns_in(table, *ATTRIBUTES, Role.VARIABLE, Role.OUTCOME, Role.POPULATION)
    used += [column for column in columns_in(table, Role.IGNORE) if question and column is question.column]
    # Among the numbers of households or regions, 999 is as good as any.
    gaps = {column.name: column.gaps for column in columns_in(table, Role.HOUSEHOLD, Role.REGION)}
    missing = gaps | {column.name: column.missing for column in used}
    return {name: codes for name, codes in missing.items() if codes}


def _declarations(page: Page, table: list[Input], question: Question | None = None) -> None:
    missing = {name: list(map(code_of, codes)) for name, codes in declared_missing(table, question).items()}
    page.set("missing", missing, 'these seem to mean "no answer"; remove any that is a real value')
    coded = columns_in(table, Role.CODES)
    labelled = [column for column in columns_in(table, Role.ATTRIBUTE) if column.cells.is_labelled]
    levels = {
        column.name: list(map(code_of, natural_order(without(column.labels, column.missing))))
        for column in (*coded, *labelled)
        if column.classes and names.says(column.name, names.ORDERED)
    }
    page.set("levels", levels, "these look like codes in an order, from low to high")
    remark = "these numbers look like codes; remove any that is a quantity"
    page.set("categorical", [name for name in _names(coded) if name not in levels], remark)


def _persons(page: Page, section: list[str], table: list[Input], question: Question | None) -> None:
    page.section(*section)
    _table(page, table, Role.HOUSEHOLD, Role.REGION)
    page.set("attributes", _names(columns_in(table, *ATTRIBUTES)), "to break results down by")
    _declarations(page, table, question)


def _survey(page: Page, table: list[Input], links: list[Input], question: Question | None) -> None:
    page.section("survey")
    _table(page, table, Role.HOUSEHOLD)
    for link in links:
        sides = {"survey": key_of(link, Role.SURVEY_KEY), "person": key_of(link)}
        page.set(
            "link",
            {"file": page.path(link), **form_of(link), **sides},
            "leads from the survey's keys to the persons'",
        )
    _declarations(page, table, question)


def _flows(page: Page, file: Input, population: Column) -> None:
    page.section("networks", file.network)
    page.set("flows", page.path(file))
    page.form(file)
    for role in (Role.SOURCE, Role.TARGET, Role.COUNT, Role.RELATION, Role.UTILITY):
        page.set("layer" if role == Role.RELATION else role, next(iter(_names(file.key(role)[-1:])), None))
    gaps = (gap for column in file.columns(Role.COUNT, Role.UTILITY) for gap in column.gaps)
    page.set("missing", list(dict.fromkeys(gaps)), "these seem to mark figures that are not given")
    page.set("population", population.name, "a column of the regions")
    if file.holds == Holds.DIRECTED_FLOWS:
        page.set("directed", True, "the two directions of a pair are added")
    utilities = [name for name in file.sample.columns if names.says(name, "utility")]
    if utilities and not file.columns(Role.UTILITY):
        page.comment(f'utility = "..." maps one of {listed(utilities)}')
    page.comment("public = true allows their export, if these figures are already published")


def _regions(page: Page, draft: Draft, table: list[Input]) -> None:
    page.section("regions")
    in_metres = columns_in(table, Role.X, Role.Y)
    _table(page, table, *(role for role in GEOGRAPHY if not (in_metres and role in (Role.LAT, Role.LON))))
    for file in draft.holding(Holds.SHAPES):
        page.set("shapes", page.path(file))
    for file in draft.holding(Holds.MERGES):
        page.set("merges", {"file": page.path(file), **form_of(file)} if form_of(file) else page.path(file))
    remark = "to correlate with utility and with the regional outcome"
    page.set("variables", _names(columns_in(table, Role.VARIABLE)), remark)
    if outcome := columns_in(table, Role.OUTCOME):
        page.set("outcome", outcome[0].name)
    elif columns_in(table, Role.VARIABLE):
        page.comment('outcome = "..." names a column of numbers to correlate the variables with')
    _declarations(page, table)


def _outcome(page: Page, draft: Draft) -> None:
    if draft.question:
        _question(page, draft.question)
    elif likely := likely_outcomes(draft):
        page.lines.append("")
        page.comment("Nothing is predicted until there is an outcome. Likely columns:")
        page.lines += [
            f"#   {toml_value(column.name)}: {described(column)}, {column.filled:.0%} filled"
            for column in likely[:MOST_LIKELY]
        ]
        page.comment("To predict the first, take away the # signs below.")
        example, question = Page(Path()), question_about(draft, likely[0])
        question.focus = question.focus or next(iter(named_classes(likely[0])), None)
        _question(example, question)
        page.lines += [f"# {line}" for line in example.lines[1:]]


def _question(page: Page, question: Question) -> None:
    column = question.column
    page.section("outcomes", column.name)
    page.set("column", column.name)
    if question.is_number:
        page.set("kind", "number", 'for classes, write focus = "the class to explain" instead')
    else:
        classes = listed(named_classes(column), MOST_CLASSES_SHOWN)
        remark = f"the class to explain, of {classes}" if classes else "the class to explain"
        page.set(
            "focus", None if question.focus is None else code_of(question.focus), CONTROL.sub(" ", remark)
        )
        rare = [persons for persons in column.classes.values() if persons < NAMED_FROM]
        if column.whole and sum(rare) >= NAMED_FROM:
            page.set("min_class", NAMED_FROM, "rarer classes are pooled")
    remark = "what the network must improve on"
    if question.covariates:
        page.set("covariates", question.covariates, remark)
    else:
        page.lines.append(f"covariates = []  # {remark}")
