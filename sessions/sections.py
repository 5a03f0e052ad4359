"""A study file, and its sections that say what to compute."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    PlainValidator,
    model_validator,
)

from engine.devices import Device
from engine.embedding.settings import DeepWalk, Line
from sessions.exports.section import Export
from sessions.input_sections import Flows, Network, Persons, Regions, Survey, network_or_flows
from sessions.presets import PRESETS, Preset
from sessions.reruns import SECOND_BEST
from sessions.section_values import Code, Files, Many, Section, Some, refusal

EACH_ALONE, ALL_BUT_ONE = "each alone", "all but one"
HoldOut = Literal["household", "region"]
TRAINING_KEYS = {"deepwalk": vars(DeepWalk()).keys(), "line": vars(Line()).keys()}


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
    hold_out: HoldOut | None = None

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

    method: Some[Literal["deepwalk", "line"]] | None = None
    file: Files | None = None
    id: Some[str] | None = None
    order: Some[Literal["first", "second", "both"]] | None = None
    dimension: Some[Annotated[int, Field(ge=2, le=1024)]] | None = None
    num_walks: Some[Annotated[int, Field(ge=1, le=100_000)]] | None = None
    walk_length: Some[Annotated[int, Field(ge=2, le=1000)]] | None = None
    window_size: Some[Annotated[int, Field(ge=1, le=1000)]] | None = None
    epochs: Some[Annotated[int, Field(ge=1, le=1000)]] | None = None
    negatives: Some[Annotated[int, Field(ge=1, le=100)]] | None = None
    learning_rate: Some[Annotated[float, Field(gt=0, le=1)]] | None = None
    downsample: Some[Annotated[float, Field(ge=0, lt=1)]] | None = None
    backend: Some[Literal["numba", "gensim"]] | None = None
    device: Device = "cpu"
    networks: Some[str] | None = None
    layers: Some[Some[Code]] | None = None

    @model_validator(mode="before")
    @classmethod
    def _flat_layers_are_one_set(cls, written: Any) -> Any:
        layers = written.get("layers") if isinstance(written, dict) else None
        if isinstance(layers, list) and not any(
            isinstance(entry, list) or entry in (EACH_ALONE, ALL_BUT_ONE) for entry in layers
        ):
            return {**written, "layers": [layers]}
        return written

    @model_validator(mode="after")
    def _keys_suit_the_method(self) -> "Embeddings":
        if self.id and not self.file:
            raise refusal("id names the key columns of a file", 'add file = "...", or remove id.')
        if self.file and (trained := ["method"] if self.method else self.training_keys):
            raise refusal(f"{trained[0]} is for training, but the vectors come from a file", "remove one.")
        if self.device == "cuda" and "gensim" in (self.backend or ()):
            raise refusal('backend "gensim" cannot use device "cuda"', "remove one of the two.")
        for key in self.training_keys:
            if not any(key in TRAINING_KEYS[method] for method in self.method or ["deepwalk"]):
                owner = next(method for method, keys in TRAINING_KEYS.items() if key in keys)
                raise refusal(f'{key} is a setting of "{owner}"', f'remove it, or use method = "{owner}".')
        return self

    @property
    def training_keys(self) -> list[str]:
        """The settings of training that are written."""
        return sorted(self.model_fields_set & {key for keys in TRAINING_KEYS.values() for key in keys})


class Prediction(Section):
    estimators: Some[Literal["linear", "knn", "xgb"]] | None = None
    trials: Annotated[int, Field(ge=1, le=10_000)] | None = None
    folds: Annotated[int, Field(ge=2, le=100)] = 5
    inner_folds: Annotated[int, Field(ge=2, le=100)] | None = None
    prune: bool | None = None
    baselines: Many[Literal["region", "degree", "neighbours"]] | None = None
    hold_out: HoldOut = "household"
    device: Device = "cpu"


class Explain(Section):
    """What is written is pinned; the rest is chosen by score."""

    embedding: str | None = None
    feature_set: Literal["embeddings", "embeddings_covariates"] | None = None
    estimator: Literal["linear", "xgb"] | None = None
    dimension: Annotated[int, Field(ge=0)] | None = None
    repeats: Annotated[int, Field(ge=0, le=100)] | None = None
    second_best: bool | None = None


class Limits(Section):
    """In gigabytes of 10**9 bytes. They change no result."""

    disk_gb: Annotated[float, Field(gt=0)] | None = None
    memory_gb: Annotated[float, Field(gt=0)] | None = None
    spare_gb: Annotated[float, Field(ge=0)] = 2


class StudyFile(Section):
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 1
    preset: Literal["quick", "standard", "paper"] = "standard"
    persons: Persons | None = None
    networks: dict[str, Annotated[Network | Flows, PlainValidator(network_or_flows)]] = {}
    survey: Survey | None = None
    outcomes: dict[str, Outcome] = {}
    embeddings: Many[Embeddings] = []
    prediction: Prediction = Field(default_factory=Prediction)
    explain: Explain = Field(default_factory=Explain)
    regions: Regions | None = None
    connectivity: Connectivity = Field(default_factory=Connectivity)
    communities: Communities = Field(default_factory=Communities)
    export: Export = Field(default_factory=Export)
    limits: Limits = Field(default_factory=Limits)

    @model_validator(mode="after")
    def _outcomes_can_run(self) -> "StudyFile":
        for name, outcome in self.outcomes.items():
            if name.endswith(SECOND_BEST):
                raise refusal(f'"{name}" is what a rerun would be called', "give the outcome another name.")
            if self.holds_out(outcome) == "region" and not (self.persons and self.persons.region):
                raise refusal(
                    'hold_out = "region" needs each person\'s region',
                    'name its column, as region = "..." under [persons].',
                )
        return self

    @model_validator(mode="after")
    def _device_is_used(self) -> "StudyFile":
        if self.prediction.device == "cuda" and "xgb" not in self.design.estimators:
            raise refusal(
                'device = "cuda" under [prediction] is for "xgb", which is not among the estimators',
                'add "xgb" to estimators, or remove device.',
            )
        return self

    def holds_out(self, outcome: Outcome) -> HoldOut:
        return outcome.hold_out or self.prediction.hold_out

    @property
    def design(self) -> Preset:
        """The preset, with what the study writes in place of its defaults."""
        preset = PRESETS[self.preset]
        written = {**vars(self.prediction), **vars(self.explain), "louvain_runs": self.communities.runs}
        return replace(
            preset,
            **{key: value for key, value in written.items() if value is not None and key in vars(preset)},
        )

    @property
    def tie_networks(self) -> dict[str, Network]:
        return {name: network for name, network in self.networks.items() if isinstance(network, Network)}

    @property
    def flow_networks(self) -> dict[str, Flows]:
        return {name: network for name, network in self.networks.items() if isinstance(network, Flows)}
