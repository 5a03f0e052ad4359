"""The time, memory and disk of one step: its work, by the sizes of its inputs, at this computer's speed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from engine.embedding.settings import DeepWalk, Line
from sessions.reruns import base_outcome
from sessions.sections import StudyFile
from sessions.setup import work
from sessions.setup.machine import Speeds
from sessions.setup.sizes import NetworkSize, OutcomeSize, Sizes
from sessions.stages.attributes import DEGREES, NEIGHBOURS
from sessions.stages.grid import FromFile, width_of
from sessions.stages.prediction import Model
from sessions.stages.respondents import COVARIATES, REGION
from sessions.steps import Step

MB = 10**6
LIBRARIES_BYTES, READER_BYTES = 850 * MB, 450 * MB
"""What a process holds before any data: with all libraries loaded, and with those that read alone."""
KEY_BYTES = 60
"""For one person's key while tables are joined on it."""
SMALL_SECONDS, SMALL_BYTES = 0.03, 20_000
EXPLAINED_MODELS = 5
COPIES = 3
"""Of the encoded splits: the estimators make their own, and freed memory is not all given back."""
TREE_SHAP = 0.001
"""The work of explaining one respondent by XGBoost, in its fits."""
DIFFERENCE_PASSES = 2
CONTACT_COLUMNS = {DEGREES: 5, NEIGHBOURS: 60}
"""About what five layers and five attributes give."""
NOBODY = NetworkSize(0, 0, 0)


@dataclass(frozen=True)
class Cost:
    seconds: float = SMALL_SECONDS
    memory: float = 0
    """At its peak, with the files that it maps."""
    disk: float = SMALL_BYTES
    """What its result keeps."""
    scratch: float = 0
    """Disk that it needs only while it runs."""

    def __add__(self, later: "Cost") -> "Cost":
        return Cost(
            self.seconds + later.seconds,
            max(self.memory, later.memory),
            self.disk + later.disk,
            max(self.scratch, later.scratch),
        )


NOTHING = Cost(0, 0, 0)


class CostModel:
    def __init__(self, study: StudyFile, sizes: Sizes, speeds: Speeds) -> None:
        self._study, self._sizes, self._speeds = study, sizes, speeds
        self._widest = (NOBODY, 0, NOTHING)
        """The largest network and dimension so far, and its training: what a step that waits may get."""

    def of(self, step: Step) -> Cost:
        """Return a step's cost. Ask for all steps, in the order of the plan."""
        cost = self._of_placeholder(step) if step.call is None else self._of_call(step)
        return replace(
            cost, memory=cost.memory + (READER_BYTES if step.stage == "network" else LIBRARIES_BYTES)
        )

    def _of_call(self, step: Step) -> Cost:
        assert step.call is not None
        speeds, sizes, arguments = self._speeds, self._sizes, step.call.arguments
        network, dimension = self._network_of(step), self._dimension_of(step)
        stored, vectors = _stored(network), 4 * network.persons * dimension
        settings, model, runs = (arguments.get(name) for name in ("settings", "model", "runs"))
        if isinstance(settings, DeepWalk | Line | FromFile):
            cost = self._embedding(network, settings, vectors)
            self._widest = max(
                self._widest, (network, dimension, cost), key=lambda own: (own[0].ties, own[1])
            )
            return cost
        if isinstance(model, Model):
            fitting = self._fitting(self._outcome_of(step), model, dimension)
            return self._explaining(fitting) if step.stage == "shap" else self._fitting_cost(fitting)
        if isinstance(runs, int):
            return Cost(speeds.louvain * work.louvain_runs(sizes.regions, runs), 64 * sizes.regions**2)
        match step.call.task.function.__name__:
            case "import_ties":
                seconds = speeds.record * network.records * work.beyond_cache(network.persons)
                return Cost(
                    seconds,
                    150 * network.persons + min(20 * network.records, 600 * MB),
                    stored,
                    16 * network.records,
                )
            case "read_persons":
                return Cost(speeds.record * 3 * sizes.persons, 300 * sizes.persons, 15 * sizes.persons)
            case "choose_layers":
                return Cost(speeds.arc * network.ties, stored, stored)
            case "disentangle":
                return self._dine(network, dimension)
            case "measure_contacts":
                return Cost(
                    SMALL_SECONDS + speeds.record * network.persons, stored + KEY_BYTES * sizes.persons
                )
            case "pass_over_differences":
                cost = self._utility(network, dimension)
                return replace(cost, seconds=DIFFERENCE_PASSES * cost.seconds, disk=SMALL_BYTES)
            case "compare_factors":
                return Cost(1)
            case "extract_vectors":
                return Cost(disk=4 * dimension * sizes.outcomes[self._outcome_of(step)].respondents)
            case "pass_over_ties":
                return self._utility(network, dimension)
            case "aggregate_ties" | "map_utility":
                return self._by_region(network)
            case "describe_network" | "find_households" | "find_respondents" | "break_down_strength":
                return Cost(
                    SMALL_SECONDS + speeds.record * network.persons, vectors + KEY_BYTES * sizes.persons
                )
            case "read_flows" | "describe_connectivity" | "compare_networks":
                return self._by_region(NOBODY)
        return Cost()

    def _embedding(self, network: NetworkSize, settings: DeepWalk | Line | FromFile, vectors: int) -> Cost:
        if isinstance(settings, FromFile):
            return Cost(self._speeds.record * vectors / 8, vectors + KEY_BYTES * network.persons, vectors)
        if isinstance(settings, Line):
            tokens = work.samples(network.persons, network.ties, settings)
        else:
            tokens = work.tokens(network.persons, settings)
        # Two tables of vectors, the arcs, and for each person offsets, visits and chances.
        return Cost(
            self._speeds.token * tokens, 2 * vectors + 8 * network.ties + 48 * network.persons, vectors
        )

    def _dine(self, network: NetworkSize, dimension: int) -> Cost:
        vectors, steps = 4 * network.persons * dimension, work.dine_steps(network.persons)
        return Cost(
            self._speeds.dine * steps * work.dine_step(network.persons, dimension), 2 * vectors, vectors
        )

    def _of_placeholder(self, step: Step) -> Cost:
        network, dimension, training = self._widest
        if "stability" in step.tables:
            repeat = (
                training
                + self._dine(network, dimension)
                + self._explaining_any(step)
                + self._utility(network, dimension)
            )
            return sum([repeat] * (self._study.design.repeats - 1), NOTHING)
        if step.stage == "utility":
            cost = self._utility(network, dimension)
            return replace(cost, seconds=(1 + DIFFERENCE_PASSES) * cost.seconds)
        if step.stage != "shap":
            return self._by_region(network)
        cost = self._explaining_any(step)
        return replace(cost, seconds=cost.seconds * (EXPLAINED_MODELS if dimension else 1))

    def _explaining_any(self, placeholder: Step) -> Cost:
        """Which estimator wins is not yet known, so this is the mean over them."""
        assert placeholder.awaits is not None
        design = self._study.design
        outcome = self._sizes.outcomes[base_outcome(str(placeholder.awaits.labels["outcome"]))]
        fitting = self._fitting_of(outcome, self._widest[1] + outcome.covariates)
        costs = [
            self._explaining(replace(fitting, estimator=name)) for name in design.estimators if name != "knn"
        ]
        total = sum(costs, NOTHING)
        return replace(total, seconds=total.seconds / len(costs))

    def _fitting_of(self, outcome: OutcomeSize, width: int) -> work.Fitting:
        design, folds = self._study.design, self._study.prediction.folds
        outputs = outcome.classes if outcome.classes > 2 else 1
        return work.Fitting(
            "", outcome.respondents, width, outputs, folds, design.inner_folds, design.trials, design.prune
        )

    def _fitting(self, name: str, model: Model, dimension: int) -> work.Fitting:
        outcome = self._sizes.outcomes[name]
        widths = {COVARIATES: outcome.covariates, REGION: 1, **CONTACT_COLUMNS}
        width = sum(widths[file] for part in model.features for file in part.files)
        return replace(
            self._fitting_of(outcome, width + (dimension if model.extract else 0)), estimator=model.estimator
        )

    def _fitting_cost(self, fitting: work.Fitting) -> Cost:
        seconds = getattr(self._speeds, fitting.estimator) * work.fits(fitting)
        splits = 8 * fitting.rows * (fitting.width + 20) * fitting.inner_folds
        return Cost(seconds, COPIES * min(splits * fitting.folds, max(splits, 2**31)))

    def _explaining(self, fitting: work.Fitting) -> Cost:
        """One search on all respondents, and SHAP values for each of them."""
        cost = self._fitting_cost(fitting)
        values = self._speeds.xgb * TREE_SHAP * fitting.rows if fitting.estimator == "xgb" else 0
        return replace(cost, seconds=cost.seconds * 1.5 / fitting.folds + values)

    def _utility(self, network: NetworkSize, dimension: int) -> Cost:
        vectors = 4 * network.persons * dimension
        arcs = (
            2 * network.ties * max(1, dimension / work.USUAL.dimension) * work.beyond_cache(network.persons)
        )
        return Cost(0.3 + self._speeds.arc * arcs, _stored(network) + 2 * vectors, vectors + MB)

    def _by_region(self, network: NetworkSize) -> Cost:
        pairs = self._sizes.regions**2
        seconds = (
            SMALL_SECONDS
            + self._speeds.arc * network.ties
            + self._speeds.record * (network.persons + 2 * pairs)
        )
        return Cost(
            seconds, _stored(network) + KEY_BYTES * network.persons + 100 * pairs, SMALL_BYTES + 16 * pairs
        )

    def _network_of(self, step: Step) -> NetworkSize:
        found = next((other for other in _sources(step) if other.name.startswith("import ")), None)
        return self._sizes.networks[found.name.removeprefix("import ")] if found else NOBODY

    def _outcome_of(self, step: Step) -> str:
        return next(s.name.removeprefix("prepare ") for s in _sources(step) if s.name.startswith("prepare "))

    def _dimension_of(self, step: Step) -> int:
        settings = (other.call.arguments.get("settings") for other in _sources(step) if other.call)
        return next(
            (
                width_of(found) or work.USUAL.dimension
                for found in settings
                if isinstance(found, DeepWalk | Line | FromFile)
            ),
            0,
        )


def _sources(step: Step) -> Iterator[Step]:
    """Yield the step and all that it is made from, the embeddings' side before the respondents'."""
    yield step
    for other in sorted(step.needs, key=lambda other: other.name.startswith(("prepare ", "link "))):
        yield from _sources(other)


def _stored(network: NetworkSize) -> float:
    """A tie is two arcs, each a target and a set of relations; a person is an offset and a key."""
    return 12 * network.ties + 14 * network.persons
