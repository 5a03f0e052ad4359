"""The sections of a study file, and what each key may hold."""

import glob
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from engine.errors import choose_from
from sessions.places import missing_file_fix

T = TypeVar("T")


def refusal(problem: str, fix: str) -> PydanticCustomError:
    """Return an error for pydantic to collect; it adds the place."""
    return PydanticCustomError("refused", "{problem}", {"problem": problem, "fix": fix})


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _distinct(values: list[T]) -> list[T]:
    if repeated := [value for at, value in enumerate(values) if value in values[:at]]:
        raise refusal(f"{repeated[0]} is listed twice", "list it once.")
    return values


def _by_layer(value: object) -> object:
    return {"combined": value} if isinstance(value, str) else value


def _code(value: object) -> str:
    if isinstance(value, bool):
        return str(int(value))
    if not isinstance(value, str | int | float):
        raise refusal("this is neither a number nor text", 'write a code such as 1 or "yes".')
    return str(value)


def _files(value: object, info: ValidationInfo) -> list[Path]:
    """Return the files that paths and patterns name, seen from the study's folder."""
    assert info.context is not None
    found: list[Path] = []
    for text in value if isinstance(value, list) and value else [value]:
        if not isinstance(text, str) or not text:
            raise refusal("this is not a path", 'write a path in quotes, such as "ties.csv".')
        folder: Path = info.context["folder"]
        path = folder / Path(text.replace("\\", "/")).expanduser()  # a study may come from Windows
        names = [] if path.exists() else glob.glob(text.replace("\\", "/"), root_dir=folder)  # noqa: PTH207
        matches = [path] if path.is_file() else sorted(folder / n for n in names if (folder / n).is_file())
        if not matches:
            raise refusal(f"there is no file {path}", missing_file_fix(path))
        found += matches
    return list(dict.fromkeys(found))


def _file(value: object, info: ValidationInfo) -> Path:
    first, *more = _files(value, info)
    if more:
        raise refusal(f"this names {len(more) + 1} files", "name one file, and add others with join.")
    return first


Many = Annotated[list[T], BeforeValidator(_as_list), AfterValidator(_distinct)]
"""One value or a list."""
Some = Annotated[Many[T], Field(min_length=1)]
Code = Annotated[str, PlainValidator(_code)]
File = Annotated[Path, PlainValidator(_file)]
Files = Annotated[list[Path], PlainValidator(_files)]


class Section(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, written: Any) -> Any:
        for key in written if isinstance(written, dict) else ():
            if key not in cls.model_fields:
                raise refusal(f'unknown key "{key}"', choose_from(key, cls.model_fields))
        return written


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


def _network(written: Any, info: ValidationInfo) -> Network | Flows:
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


class Connectivity(Section):
    layers: Some[Code] | None = None
    bins: Annotated[int, Field(ge=1, le=100_000)] | None = None
    min_distance_km: Annotated[float, Field(ge=0)] = 0


class Communities(Section):
    runs: Annotated[int, Field(ge=1, le=10_000)] | None = None


class Outcome(Section):
    column: str
    kind: Literal["class", "number"] = "class"
    focus: Code | None = None
    covariates: Many[str] = []
    missing_as: Code | None = None
    recode: dict[str, Some[Code]] = {}
    exclude: Many[Code] = []
    min_class: Annotated[int, Field(ge=0)] = 0
    metric: Literal["macro_auc", "weighted_auc", "r2"] | None = None

    @model_validator(mode="after")
    def _suits_its_kind(self) -> "Outcome":
        for_classes = sorted(self.model_fields_set & {"focus", "missing_as", "recode", "min_class"})
        if self.kind == "number" and for_classes:
            raise refusal(f'{for_classes[0]} is for classes, but kind is "number"', "remove one of the two.")
        if self.metric and (self.metric == "r2") != (self.kind == "number"):
            raise refusal(f'metric "{self.metric}" does not suit kind "{self.kind}"', "remove metric.")
        return self


class Embeddings(Section):
    """A list spans a grid. What is not written comes from the preset."""

    method: Some[Literal["deepwalk"]] = ["deepwalk"]
    dimension: Some[Annotated[int, Field(ge=2, le=1024)]] | None = None
    num_walks: Some[Annotated[int, Field(ge=1, le=100_000)]] | None = None
    walk_length: Some[Annotated[int, Field(ge=2, le=1000)]] | None = None
    window_size: Some[Annotated[int, Field(ge=1, le=1000)]] | None = None
    epochs: Some[Annotated[int, Field(ge=1, le=1000)]] | None = None
    negatives: Some[Annotated[int, Field(ge=1, le=100)]] | None = None
    learning_rate: Some[Annotated[float, Field(gt=0, le=1)]] | None = None
    downsample: Some[Annotated[float, Field(ge=0, lt=1)]] | None = None
    backend: Some[Literal["numba", "gensim"]] | None = None
    networks: Some[str] | None = None
    layers: Some[Some[Code]] | None = None

    @model_validator(mode="before")
    @classmethod
    def _flat_layers_are_one_set(cls, written: Any) -> Any:
        layers = written.get("layers") if isinstance(written, dict) else None
        if isinstance(layers, list) and not any(isinstance(entry, list) for entry in layers):
            return {**written, "layers": [layers]}
        return written


class Prediction(Section):
    estimators: Some[Literal["linear", "knn", "xgb"]] | None = None
    trials: Annotated[int, Field(ge=1, le=10_000)] | None = None
    folds: Annotated[int, Field(ge=2, le=100)] = 5
    inner_folds: Annotated[int, Field(ge=2, le=100)] | None = None
    prune: bool = True
    baselines: Many[Literal["region"]] = ["region"]


class StudyFile(Section):
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 1
    preset: Literal["quick", "standard"] = "standard"
    persons: Persons | None = None
    networks: dict[str, Annotated[Network | Flows, PlainValidator(_network)]] = {}
    survey: Survey | None = None
    outcomes: dict[str, Outcome] = {}
    embeddings: Many[Embeddings] = []
    prediction: Prediction = Field(default_factory=Prediction)
    regions: Regions | None = None
    connectivity: Connectivity = Field(default_factory=Connectivity)
    communities: Communities = Field(default_factory=Communities)

    @property
    def tie_networks(self) -> dict[str, Network]:
        return {name: network for name, network in self.networks.items() if isinstance(network, Network)}

    @property
    def flow_networks(self) -> dict[str, Flows]:
        return {name: network for name, network in self.networks.items() if isinstance(network, Flows)}
