"""What each step of a plan will cost, and the steps that a placeholder will turn into."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean

from sessions.reruns import base_outcome
from sessions.sections import StudyFile
from sessions.setup import work
from sessions.setup.costs import SMALL_BYTES, Cost, Costs, stored_bytes, vector_bytes
from sessions.setup.sizes import (
    NetworkSize,
    OutcomeSize,
    Sizes,
    arguments_of,
    contact_columns,
    network_named_by,
    steps_of,
    task_of,
)
from sessions.stages.attributes import DEGREES, NEIGHBOURS
from sessions.stages.embeddings import VECTORS
from sessions.stages.explanation import EXPLAINED_ESTIMATORS
from sessions.stages.grid import FromFile, width_of
from sessions.stages.prediction import Model
from sessions.stages.respondents import COVARIATES
from sessions.steps import Output, Plan, Step

EXPLAINED_MODELS = 5
"""The best, with and without DINE and the covariates, and the covariates alone."""
NOBODY = NetworkSize(0, 0, 0, 1)


@dataclass(frozen=True)
class Foreseen:
    """A step of the plan, or one that a choice will bring."""

    name: str
    stage: str
    cost: Cost
    step: Step | None = None
    is_spare: bool = False
    """Whether, of a step that is not yet planned, the result may be evicted once the next has read it."""


@dataclass(frozen=True)
class _Embedding:
    raw: Step
    network: NetworkSize
    """With the ties of its layers."""
    width: int
    imported: Step


def _is_on_gpu(step: Step) -> bool:
    return arguments_of(step).get("device") == "cuda"


class StepCosts:
    def __init__(self, study: StudyFile, plan: Plan, sizes: Sizes, costs: Costs) -> None:
        self._study, self._plan, self._sizes, self._costs = study, plan, sizes, costs
        trained = (step for step in plan.steps.values() if "embeddings" in step.tables)
        self._trained = {step.labels["embedding"]: step for step in trained}
        self._choices = list(steps_of(plan, "choose_model"))
        self._contact_columns: dict[Step, int] = {}

    def foresee(self, step: Step) -> Iterator[Foreseen]:
        if step.awaits:
            yield from self._after_choice(step, step.awaits)
        else:
            yield Foreseen(step.name, step.stage, self._of(step), step)

    def _of(self, step: Step) -> Cost:
        costs, given = self._costs, arguments_of(step)
        match task_of(step):
            case "import_ties":
                return costs.importing(self.network(step))
            case "read_persons":
                columns = given["own"] if given["in_survey"] else given["own"] + given["for_outcomes"]
                return costs.reading(self._rows(step), len(columns.names))
            case "read_survey":
                return costs.reading(self._rows(step), len(given["columns"].names))
            case "place_persons":
                rows = self._rows(given["persons"])
                return replace(costs.joining(rows), disk=SMALL_BYTES + 4 * rows)
            case "prepare_outcome":
                return costs.joining(self._sizes.persons)
            case "describe_network" | "find_respondents":
                return costs.linking(self.network(given["ties"].step).persons)
            case "find_households":
                return self._households([self.network(ties.step) for ties in given["networks"]])
            case "choose_layers":
                return costs.choosing_layers(self.network(given["ties"].step), self.network(step).ties)
            case "_embed" | "read_embedding":
                return self._making(self._embedding(step))
            case "disentangle":
                embedding = self._embedding(step)
                return costs.dine(embedding.network.persons, embedding.width, on_gpu=_is_on_gpu(step))
            case "extract_vectors":
                embedding, asked = self._embedding(step), self._outcome(given["link"]).respondents
                return costs.extracting(embedding.network.persons, embedding.width, asked)
            case "measure_contacts":
                network, attributes = self.network(given["ties"].step), given["attributes"]
                listed, count = (
                    (self._rows(attributes.persons), len(attributes.names)) if attributes else (0, 0)
                )
                asked, columns = self._outcome(given["link"]).respondents, self._neighbour_columns(step)
                return costs.contacts(network, listed, count, asked, network.layers + columns)
            case "score_model":
                return costs.fitting(self._fitting(given["model"]))
            case "explain_model":
                return costs.explaining(self._fitting(given["model"]))
            case "compare_factors":
                return Cost(0.2)
            case "pass_over_ties":
                embedding = self._embedding(step)
                return costs.utility(embedding.network, embedding.width)
            case "break_down_strength" | "pass_over_differences":
                embedding, attributes = self._embedding(step), given["attributes"]
                sizes = embedding.width, self._rows(attributes.persons), len(attributes.names)
                if "utility" in given:
                    return costs.strength(embedding.network.persons, *sizes)
                return costs.differences(embedding.network, *sizes)
            case "judge_stability":
                embedding = self._embedding(given["repeats"][0].strength.step)
                return costs.stability(embedding.network.persons, embedding.width, len(given["repeats"]))
            case "aggregate_ties":
                return costs.aggregating(self.network(given["ties"].step), self._rows(given["persons"]))
            case "map_utility":
                embedding = self._embedding(step)
                return costs.mapping(embedding.network, embedding.width, self._rows(given["persons"]))
            case "read_flows":
                return costs.by_region(1)
            case "describe_connectivity":
                return self._weighing(given["weighted"].network.step)
            case "compare_networks":
                return replace(self._weighing(given["a"].network.step), disk=SMALL_BYTES)
            case "find_communities":
                return costs.communities(given["runs"])
        return Cost()

    def network(self, step: Step) -> NetworkSize:
        """Return the size of what a step stores that imports a network or chooses some of its layers."""
        if task_of(step) == "import_ties":
            return self._sizes.networks.get(network_named_by(step), NOBODY)
        whole = self.network(arguments_of(step)["ties"].step)
        return replace(whole, ties=self._sizes.parts.get(step, whole.ties))

    def _rows(self, table: Step | Output) -> int:
        return self._sizes.rows.get(table if isinstance(table, Step) else table.step, self._sizes.persons)

    def _outcome(self, made_from_it: Output) -> OutcomeSize:
        step = made_from_it.step
        return self._sizes.outcomes[str(step.labels["outcome"])]

    def _embedding(self, step: Step) -> _Embedding:
        """Return the embedding that a step makes, or that it reads the vectors or the strengths of."""
        given = arguments_of(step)
        if "settings" not in given:
            source = next(given[name] for name in ("embedding", "dine", "utility") if name in given)
            return self._embedding(source.step)
        ties = (given.get("ties") or given["keys"]).step
        imported = ties if task_of(ties) == "import_ties" else arguments_of(ties)["ties"].step
        network, width = self.network(ties), width_of(given["settings"])
        if width is None and step.result:
            width = step.result.record()["files"][VECTORS]["bytes"] // vector_bytes(network.persons, 1)
        return _Embedding(
            step, network, width or (2 if self._sizes.are_least else work.USUAL.dimension), imported
        )

    def _making(self, embedding: _Embedding) -> Cost:
        if isinstance(settings := arguments_of(embedding.raw)["settings"], FromFile):
            return self._costs.reading_vectors(embedding.network.persons, embedding.width)
        return self._costs.training(embedding.network, settings, on_gpu=_is_on_gpu(embedding.raw))

    def _households(self, networks: list[NetworkSize]) -> Cost:
        """Housemates are about two ties a person, and scipy finds their components in copies of its own."""
        persons = sum(network.persons for network in networks)
        largest = max(networks, key=lambda network: network.ties)
        at_home = replace(
            largest, ties=0 if self._sizes.are_least else min(largest.ties, 2 * largest.persons)
        )
        keys, part = self._costs.joining(persons, 3), self._costs.choosing_layers(largest, at_home.ties)
        memory = keys.memory + part.memory + 60 * at_home.ties
        return Cost(keys.seconds + part.seconds, memory, keys.needed, 4 * persons, stored_bytes(at_home))

    def _weighing(self, placed: Step) -> Cost:
        ties = arguments_of(placed).get("ties")
        return self._costs.by_region(self.network(ties.step).layers if ties else 1)

    def _neighbour_columns(self, contacts: Step) -> int:
        if contacts not in self._contact_columns:
            given = arguments_of(contacts)
            attributes, layers = given["attributes"], self.network(given["ties"].step).layers
            each = (
                (contact_columns(attributes.persons.step, name) for name in attributes.names)
                if attributes
                else ()
            )
            self._contact_columns[contacts] = layers * sum(each)
        return self._contact_columns[contacts]

    def _fitting(self, model: Model) -> work.Fitting:
        outcome = self._outcome(model.respondents)
        width = self._embedding(model.extract.step).width if model.extract else 0
        for part in model.features:
            if DEGREES in part.files:
                width += self.network(arguments_of(part.step)["ties"].step).layers
            elif NEIGHBOURS in part.files:
                width += self._neighbour_columns(part.step)
            else:
                width += outcome.covariates if COVARIATES in part.files else 1
        return self._fitting_of(model.estimator, outcome, width)

    def _fitting_of(self, estimator: str, outcome: OutcomeSize, width: int) -> work.Fitting:
        design, folds = self._study.design, self._study.prediction.folds
        outputs = outcome.classes if outcome.classes > 2 else 1
        tuning = folds, design.inner_folds, design.trials, design.prune
        return work.Fitting(estimator, outcome.respondents, width, outputs, *tuning)

    def _winner(self, choice: Step) -> _Embedding | None:
        """Each choice is taken to fall on another of the largest; at the least, all on the smallest."""
        names = dict.fromkeys(cell.embedding for cell in arguments_of(choice)["candidates"] if cell.embedding)
        ranked = sorted(
            (self._embedding(self._trained[name]) for name in names),
            key=lambda embedding: (-embedding.network.persons * embedding.width, -embedding.network.ties),
        )
        if not ranked:
            return None
        return ranked[-1 if self._sizes.are_least else self._choices.index(choice) % len(ranked)]

    def _after_choice(self, placeholder: Step, choice: Step) -> Iterator[Foreseen]:
        """The steps have the names that they will get, so one that two choices share can count once."""
        name, costs, winner = str(choice.labels["outcome"]), self._costs, self._winner(choice)
        if placeholder.stage == "shap":
            cost = self._explaining(choice, winner)
            seconds = cost.seconds * (EXPLAINED_MODELS if winner else 1)
            yield Foreseen(placeholder.name, "shap", replace(cost, seconds=seconds))
        elif not winner or "sensitivity" in placeholder.tables:
            yield Foreseen(placeholder.name, placeholder.stage, Cost())
        elif "stability" in placeholder.tables:
            yield from self._repeats(choice, winner)
            cost = costs.stability(winner.network.persons, winner.width, self._study.design.repeats)
            yield Foreseen(placeholder.name, "utility", cost)
        elif placeholder.stage == "regions":
            cost = costs.mapping(winner.network, winner.width, self._attributes(winner)[0])
            yield Foreseen(placeholder.name, "regions", cost)
        else:
            yield from self._utility(winner, str(winner.raw.labels["embedding"]), name)
            listed, attributes = self._attributes(winner)
            if attributes:
                cost = costs.differences(winner.network, winner.width, listed, attributes)
                yield Foreseen(f"utility by difference {name}", "utility", cost)

    def _repeats(self, choice: Step, winner: _Embedding) -> Iterator[Foreseen]:
        name, persons = choice.labels["outcome"], winner.network.persons
        for repeat in range(1, self._study.design.repeats):
            seed = (self._study.seed + repeat) % 2**32
            again = f"{winner.raw.labels['embedding']} seed {seed}"
            if not isinstance(arguments_of(winner.raw)["settings"], FromFile):
                yield Foreseen(f"embed {again}", "embed", self._making(winner), is_spare=True)
            yield Foreseen(
                f"dine {again}",
                "dine",
                self._costs.dine(persons, winner.width, on_gpu=_is_on_gpu(winner.raw)),
            )
            yield Foreseen(f"explain {name}: seed {seed}", "shap", self._explaining(choice, winner))
            yield from self._utility(winner, again, f"{name}, seed {seed}")

    def _utility(self, winner: _Embedding, embedding: str, outcome: str) -> Iterator[Foreseen]:
        yield Foreseen(f"utility {embedding}", "utility", self._costs.utility(winner.network, winner.width))
        listed, attributes = self._attributes(winner)
        if attributes:
            cost = self._costs.strength(winner.network.persons, winner.width, listed, attributes)
            yield Foreseen(f"strength {outcome}", "utility", cost)

    def _attributes(self, embedding: _Embedding) -> tuple[int, int]:
        """Return the rows and the attributes of the table of its persons."""
        name = network_named_by(embedding.imported)
        own, common = self._study.tie_networks[name].persons, self._study.persons
        if own and (own.attributes or not common):
            return self._rows(self._plan.steps[f"read networks.{name}.persons"]), len(own.attributes)
        return (self._rows(self._plan.steps["read persons"]), len(common.attributes)) if common else (0, 0)

    def _explaining(self, choice: Step, winner: _Embedding | None) -> Cost:
        """Which estimator wins is not yet known, so its time is the mean over them."""
        outcome = self._sizes.outcomes[base_outcome(str(choice.labels["outcome"]))]
        offered = {cell.estimator for cell in arguments_of(choice)["candidates"]}
        width = outcome.covariates + (winner.width if winner else 0)
        costs = [
            self._costs.explaining(self._fitting_of(estimator, outcome, width))
            for estimator in EXPLAINED_ESTIMATORS
            if estimator in offered
        ]
        return replace(costs[-1], seconds=fmean(cost.seconds for cost in costs))
