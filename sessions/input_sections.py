"""The sections of a study file that name its inputs."""

from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    model_validator,
)

from sessions.section_values import Code, File, Files, Many, Section, Some, refusal


class Join(Section):
    file: File
    id: Some[str] | None = None


class Table(Section):
    """What every table of persons, respondents or regions takes."""

    file: File
    id: Some[str] = ["id"]
    missing: dict[str, Many[Code]] = {}
    levels: dict[str, Some[Code]] = {}
    categorical: Many[str] = []
    derive: dict[str, str] = {}
    where: str | None = None
    join: Many[Join] = []


class Persons(Table):
    household: str | None = None
    region: str | None = None
    attributes: Many[str] = []


class Link(Section):
    file: File
    survey: Some[str]
    person: Some[str]


class Survey(Table):
    household: str | None = None
    link: Link | None = None


class Network(Section):
    ties: Files
    source: Some[str] = ["source"]
    target: Some[str] = ["target"]
    relation: Annotated[str | None, BeforeValidator(lambda value: "" if value is False else value)] = None
    layers: dict[str, Some[Code]] = {}
    labels: dict[str, str] = {}
    persons: Persons | None = None
    link: bool = True

    @model_validator(mode="after")
    def _one_layer_each(self) -> "Network":
        relations = [relation for members in self.layers.values() for relation in members]
        if twice := [relation for relation in relations if relations.count(relation) > 1]:
            raise refusal(f'relation "{twice[0]}" is in two layers', "keep it in one.")
        return self


def _by_layer(value: object) -> object:
    return {"combined": value} if isinstance(value, str) else value


class Flows(Section):
    """A network that is already by region."""

    flows: File
    population: str
    source: str = "source"
    target: str = "target"
    count: Annotated[dict[str, str], BeforeValidator(_by_layer), Field(min_length=1)] = {"combined": "count"}
    layer: str | None = None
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
    return (Flows if by_region else Network).model_validate(written, context=info.context)


class Regions(Table):
    name: str | None = None
    x: str | None = None
    y: str | None = None
    lat: str | None = None
    lon: str | None = None
    parent: str | None = None
    shapes: File | None = None
    shape_id: str | None = None
    merges: File | None = None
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
