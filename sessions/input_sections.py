"""The sections of a study file that name its inputs."""

from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    model_validator,
)

from engine.errors import InputError
from engine.network.codes import LABELS, LAYERS
from engine.reading import layouts
from sessions.section_values import Code, File, Many, Places, Section, Some, only_files, refusal


class Formed(Section):
    """What a file cannot tell about itself."""

    columns: Many[str] = []
    sheet: str | None = None


class Join(Formed):
    file: File
    id: Some[str] | None = None
    on: Many[str] = []
    prefix: str = ""


class Table(Formed):
    """What every table of persons, respondents or regions takes."""

    file: File
    id: Some[str] = ["id"]
    missing: dict[str, Many[Code]] = {}
    levels: dict[str, Some[Code]] = {}
    categorical: Many[str] = []
    numeric: Many[str] = []
    real: dict[str, Many[Code]] = {}
    derive: dict[str, str] = {}
    where: str | None = None
    join: Many[Join] = []


class Persons(Table):
    household: str | None = None
    region: str | None = None
    attributes: Many[str] = []


class Link(Formed):
    file: File
    survey: Some[str]
    person: Some[str]
    missing: Many[Code] = []


class Survey(Table):
    household: str | None = None
    link: Link | None = None


class Network(Formed):
    """After `network_or_flows`, `ties` are files, and a layout has filled in what the study left out."""

    ties: Places
    layout: Literal["cbs", "popnet"] | None = None
    year: Annotated[int, Field(ge=1000, le=9999)] | None = None
    source: Some[str] = ["source"]
    target: Some[str] = ["target"]
    relation: Annotated[str | None, BeforeValidator(lambda value: "" if value is False else value)] = None
    layers: dict[str, Some[Code]] = {}
    labels: dict[str, str] = {}
    codes: dict[str, Code] = {}
    persons: Persons | None = None
    link: bool = True

    @model_validator(mode="after")
    def _one_layer_each(self) -> "Network":
        relations = [relation for members in self.layers.values() for relation in members]
        if twice := [relation for relation in relations if relations.count(relation) > 1]:
            raise refusal(f'relation "{twice[0]}" is in two layers', "keep it in one.")
        if self.year and self.layout != "cbs":
            raise refusal("year chooses among the files of CBS", 'add layout = "cbs", or remove year.')
        return self


def layout_relations(network: Network) -> dict[str, tuple[str, str]]:
    """Return the layer and the label of each relation that the network's layout knows."""
    if network.layout == "cbs":
        return {str(code): (layer, LABELS[code]) for layer, codes in LAYERS.items() for code in codes}
    if network.layout == "popnet":
        listed = layouts.popnet_layers(layouts.popnet_companions(network.ties[0])[1])
        return {layer.name: (layer.group or layer.label, layer.label) for layer in listed}
    return {}


def _laid_out(network: Network) -> Network:
    """What the study writes comes first: a layer of its own replaces the layout's of that name."""
    settings: dict[str, object] = {}
    if network.layout == "cbs":
        usual = {
            "source": list(layouts.CBS_SOURCE),
            "target": list(layouts.CBS_TARGET),
            "relation": layouts.CBS_RELATION,
        }
        settings = {key: value for key, value in usual.items() if key not in network.model_fields_set}
        settings["ties"] = layouts.cbs_files(network.ties, network.year)
    elif network.layout == "popnet":
        place, *more = network.ties
        edges = place if layouts.is_popnet(place) else place / layouts.POPNET_EDGES
        if more or not edges.is_file():
            raise refusal(
                "ties is not one POPNET folder", f"name the folder that holds {layouts.POPNET_EDGES}."
            )
        settings["ties"] = [edges]
    else:
        only_files(network.ties)
        return network
    network = network.model_copy(update=settings)
    known, placed = layout_relations(network), {r for members in network.layers.values() for r in members}
    layers: dict[str, list[str]] = {}
    for relation, (layer, _) in known.items():
        if relation not in placed:
            layers.setdefault(layer, []).append(relation)
    labels = {relation: label for relation, (_, label) in known.items()}
    return network.model_copy(update={"layers": layers | network.layers, "labels": labels | network.labels})


def _by_layer(value: object) -> object:
    return {"combined": value} if isinstance(value, str) else value


class Flows(Formed):
    """A network that is already by region."""

    flows: File
    population: str
    source: str = "source"
    target: str = "target"
    count: Annotated[dict[str, str], BeforeValidator(_by_layer), Field(min_length=1)] = {"combined": "count"}
    layer: str | None = None
    missing: Many[Code] = []
    directed: bool = False
    public: bool = False
    utility: str | None = None
    censored_below: Annotated[int, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _layers_in_one_way(self) -> "Flows":
        if self.layer and len(self.count) > 1:
            raise refusal("both layer and count give layers", "name one column as count, or remove layer.")
        return self


def network_or_flows(written: Any, info: ValidationInfo) -> Network | Flows:
    by_region = (
        isinstance(written, dict)
        and "ties" not in written
        and any(key in written for key in ("flow", "flows"))
    )
    if by_region:
        return Flows.model_validate(written, context=info.context)
    try:
        return _laid_out(Network.model_validate(written, context=info.context))
    except InputError as error:
        raise refusal(error.problem.removesuffix("."), error.fix) from None


def own_nodes(network: Network) -> Persons | None:
    """Return the table of persons that a graph file or a POPNET folder brings along."""
    first, *more = network.ties
    if layouts.is_popnet(first) and not more:
        return Persons.model_construct(file=layouts.popnet_companions(first)[0], id=[layouts.POPNET_KEY])
    if layouts.is_graph(first) and not more:
        return Persons.model_construct(file=first, sheet=layouts.GRAPH_NODES)
    return None


class Merges(Formed):
    file: File
    old: str = "old"
    new: str = "new"


def _as_table(value: object) -> object:
    return value if isinstance(value, dict) else {"file": value}


class Regions(Table):
    name: str | None = None
    x: str | None = None
    y: str | None = None
    lat: str | None = None
    lon: str | None = None
    parent: str | None = None
    shapes: File | None = None
    shape_id: str | None = None
    merges: Annotated[Merges, BeforeValidator(_as_table)] | None = None
    ignore: Many[Code] = []
    variables: Many[str] = []
    controls: Many[str] = []
    outcome: str | None = None
    pair_count_over: Annotated[float, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _one_pair_of_coordinates(self) -> "Regions":
        given = {key for key in ("x", "y", "lat", "lon") if getattr(self, key)}
        if given not in (set(), {"x", "y"}, {"lat", "lon"}):
            raise refusal(
                "the centroids are unclear", "give x and y in metres, or else lat and lon in degrees."
            )
        return self
