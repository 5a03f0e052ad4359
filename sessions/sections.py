"""A study file, and its sections that say what to compute."""

from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    PlainValidator,
    model_validator,
)

from sessions.exports.section import Export
from sessions.input_sections import Flows, Network, Persons, Regions, Survey, network_or_flows
from sessions.section_values import Code, Many, Section, Some, refusal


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
    networks: dict[str, Annotated[Network | Flows, PlainValidator(network_or_flows)]] = {}
    survey: Survey | None = None
    outcomes: dict[str, Outcome] = {}
    embeddings: Many[Embeddings] = []
    prediction: Prediction = Field(default_factory=Prediction)
    regions: Regions | None = None
    connectivity: Connectivity = Field(default_factory=Connectivity)
    communities: Communities = Field(default_factory=Communities)
    export: Export = Field(default_factory=Export)

    @property
    def tie_networks(self) -> dict[str, Network]:
        return {name: network for name, network in self.networks.items() if isinstance(network, Network)}

    @property
    def flow_networks(self) -> dict[str, Flows]:
        return {name: network for name, network in self.networks.items() if isinstance(network, Flows)}
