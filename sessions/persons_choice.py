"""Which network, embedding and columns a file of persons is about."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from engine.errors import InputError, choose_from, listed
from sessions.findings.gates import explains_something
from sessions.reruns import base_outcome
from sessions.sections import StudyFile
from sessions.stages.attributes import Attributes, attributes_of
from sessions.stages.embeddings import Embedding, plan_embeddings
from sessions.stages.networks import Network, plan_networks, plan_own_persons
from sessions.stages.people import KEYS, plan_people
from sessions.stages.respondents import plan_outcomes
from sessions.steps import Output, Plan, Step, evicted
from sessions.tables import Row, Tables

GROUPS = ("vectors", "dine", "strength", "degree", "contacts")
OF_AN_EMBEDDING = ("vectors", "dine", "strength")


@dataclass(frozen=True)
class Asked:
    """What is None or empty is chosen from the study."""

    outcome: str | None = None
    embedding: str | None = None
    network: str | None = None
    groups: Sequence[str] = ()


@dataclass(frozen=True)
class Choice:
    groups: Sequence[str]
    network: Network
    key_columns: Sequence[str]
    embedding: Embedding | None
    selected: Row | None
    """The outcome's row of the table `selected`, if that is a dimension of this embedding."""
    attributes: Attributes | None


def choose(study: StudyFile, plan: Plan, asked: Asked) -> Choice:
    # Planning a step that is already there returns it, so this finds the plan's own steps.
    people = plan_people(plan, study)
    networks = plan_networks(plan, study, plan_own_persons(plan, study, people.persons))
    embeddings = plan_embeddings(plan, study, networks, plan_outcomes(plan, study, people, networks))
    if not networks:
        raise InputError("The study has no ties between persons.", 'add a network with ties = "...".')
    for group in asked.groups:
        _require("group of columns", group, GROUPS)
    if asked.outcome is not None:
        _require("outcome", base_outcome(asked.outcome), study.outcomes)
    if asked.network is not None:
        _require("network of persons", asked.network, study.tie_networks)
        networks = [network for network in networks if network.name == asked.network]
        embeddings = [embedding for embedding in embeddings if embedding.network.name == asked.network]

    wanted = asked.groups or GROUPS
    outcome = asked.outcome or (next(iter(study.outcomes)) if len(study.outcomes) == 1 else None)
    tables, embedding = Tables(plan.steps.values(), partial=True), None
    has_vectors = not set(wanted).isdisjoint(OF_AN_EMBEDDING)
    if has_vectors or asked.embedding is not None or len(networks) > 1:
        embedding = _embedding(embeddings, asked.embedding, outcome, study, tables)
    if not embedding and len(networks) > 1:
        raise InputError("The study has several networks.", _naming("network", study.tie_networks))
    network = embedding.network if embedding else networks[0]
    embedding = embedding if has_vectors else None

    selected = None
    if embedding and outcome and "strength" in wanted:
        row = _row_of("selected", outcome, tables, insist=asked.embedding is None or outcome == asked.outcome)
        if (
            row
            and row["embedding"] == embedding.name
            and row["direction"]
            and explains_something(tables, outcome)
        ):
            selected = row

    attributes = attributes_of(study, people, network)
    if attributes and "contacts" in wanted and _are_strangers(network, attributes.persons.step):
        attributes = None
    lacking = {} if embedding else dict.fromkeys(OF_AN_EMBEDDING, ("embedding", "add [[embeddings]]"))
    lacking |= {} if attributes else {"contacts": ("attributes", "list attributes in its table of persons")}
    for group in (group for group in asked.groups if group in lacking):
        raise InputError(
            f'There are no columns "{group}": the study has no {lacking[group][0]} for "{network.name}".',
            f"{lacking[group][1]} and run it, or leave these columns out.",
        )
    groups = [group for group in GROUPS if group in wanted and group not in lacking]
    if embedding and any(step.result and step.output().is_evicted for step in embedding.steps):
        raise evicted(embedding.dine)  # asking for it brings back what it is made from too
    return Choice(groups, network, _key_columns(study, network), embedding, selected, attributes)


def current(step: Step) -> Output:
    if not step.result:
        raise _stale(f'The step "{step.name}"')
    return step.output()


def _stale(what: str) -> InputError:
    return InputError(
        f"{what} is not up to date: the study or an input has changed since the last run, or no run has "
        "finished it.",
        "run the study, with the same --workspace.",
    )


def _are_strangers(network: Network, table: Step) -> bool:
    """A network with persons of its own may share none with the study's table, as online users do not."""
    if table is network.persons:
        return False
    in_ties, in_table = (current(step).frame(KEYS)["key"] for step in (network.imported, table))
    return not in_ties.is_in(in_table.implode()).any()


def _embedding(
    embeddings: Sequence[Embedding], name: str | None, outcome: str | None, study: StudyFile, tables: Tables
) -> Embedding | None:
    """Return the named one, or the only one, or the one that is explained for the outcome."""
    by_name = {embedding.name: embedding for embedding in embeddings}
    if name is not None:
        _require("embedding", name, by_name)
        return by_name[name]
    if len(embeddings) < 2:
        return next(iter(embeddings), None)
    if outcome is None and study.outcomes:
        raise InputError("The study has several outcomes and embeddings.", _naming("outcome", study.outcomes))
    explained = _row_of("explained", outcome, tables, insist=True) if outcome else None
    if not explained or explained["embedding"] not in by_name:
        raise InputError(
            "There are several embeddings, and none is explained.", _naming("embedding", by_name)
        )
    return by_name[explained["embedding"]]


def _row_of(table: str, outcome: str, tables: Tables, *, insist: bool) -> Row | None:
    """With `insist`, a row that a run may yet give is waited for."""
    row = next(iter(tables.rows(table, outcome=outcome)), None)
    if insist and not row and tables.pending(table):
        raise _stale(f'The explanation of "{outcome}"')
    return row


def _key_columns(study: StudyFile, network: Network) -> Sequence[str]:
    if persons := network.written.persons or study.persons:
        return persons.id
    return network.written.source if len(network.written.source) > 1 else ["id"]


def _require(kind: str, name: str, known: Iterable[str]) -> None:
    if name not in (known := list(known)):
        fix = choose_from(name, known) if known else "leave that option out."
        raise InputError(f'There is no {kind} "{name}".', fix)


def _naming(option: str, known: Iterable[str]) -> str:
    return f"name one with --{option}: {listed(known, 30)}."
