"""The time, memory and disk of each kind of work, from the arrays that its code allocates and maps."""

import math
from dataclasses import dataclass, replace

from engine.embedding.settings import DeepWalk, Line
from engine.network.store import WINDOW_ARCS
from sessions.setup import work
from sessions.setup.machine import Speeds
from sessions.setup.sizes import NetworkSize

MB = 10**6
SMALL_SECONDS, SMALL_BYTES = 0.04, 10_000
JOIN_BYTES, STORED_KEY_BYTES = 130, 4
"""For one person: while two tables are joined on their keys, and in a file."""
READ_BYTES, READ_CELL_BYTES = 150, 24
"""For a row of a table of persons while it is read, and for each of its cells."""
SWEEP_ARCS = 1 << 25
"""A pass by region has so many mapped at once."""
PAGE_BYTES = 1 << 21
"""Reading one row of a mapped file may map this much of it."""
GENSIM_BYTES = 300
"""For each person in its vocabulary."""
TUNING_BYTES = 2**31
COPIES = {"linear": 0.5, "knn": 2, "xgb": 2}
"""Of the encoded splits: the estimators make their own."""
BESIDE_TRIAL = {"linear": 0.65, "knn": 1, "xgb": 1}
"""Much of the trial's small linear search is setting up, which weighs less in a study."""
TREE_SHAP = 0.001
"""The work of explaining one respondent by XGBoost, in its fits."""
REGION_CELLS = 1 << 25
"""Utility by region is summed in blocks of so many numbers, with a pass over the ties for each."""
NUMBA, TORCH, MODELS = "numba", "torch", "models"


@dataclass(frozen=True)
class Cost:
    seconds: float = SMALL_SECONDS
    memory: float = 0
    """At its peak, with the files that it maps, and without the libraries."""
    needed: float = 0
    """The part of that without which it cannot run: its own arrays, and the files that it reads at random."""
    disk: float = SMALL_BYTES
    """What its result keeps."""
    scratch: float = 0
    """The disk that it takes beyond that while it runs."""
    libraries: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    """The modules of `engine` that it compiles on first use."""
    kept: float = 0
    """The memory that it frees and the process keeps all the same."""


def vector_bytes(persons: int, width: int) -> int:
    return 4 * persons * width


def stored_bytes(network: NetworkSize) -> int:
    """A tie is two arcs, each a target and a set of relations; a person is an offset."""
    return 12 * network.ties + 8 * network.persons


def _passing(network: NetworkSize, arcs: int = WINDOW_ARCS, each: int = 6) -> int:
    """Return what a pass maps of a network."""
    return each * min(2 * network.ties, arcs) + 8 * network.persons


@dataclass(frozen=True)
class Costs:
    """At the speeds of one computer. `listed` is always the rows of the table of persons."""

    speeds: Speeds
    cores: int
    checkpoint_seconds: float
    regions: int
    are_least: bool = False

    def importing(self, network: NetworkSize) -> Cost:
        seconds = self.speeds.record * network.records * work.import_slowing(network.persons)
        seconds += 4 * self.speeds.key * network.persons
        slots = 16 * 2 ** math.ceil(math.log2(2 * network.persons + 1))
        # Each core sorts a bucket of 8-byte records, while the one before is merged and reversed.
        bucket = min(network.records, max(1 << 20, network.records // 256))
        blocks = min(network.records, 1 << 20) * (300 + 20 * self.cores)
        memory = slots + blocks + 70 * network.persons + (8 * self.cores + 40) * bucket
        stored = stored_bytes(network) + STORED_KEY_BYTES * network.persons
        # The spill has 9 bytes a row and its buckets 8. Buckets that are in a checkpoint stay to the end.
        is_saved = seconds > self.checkpoint_seconds
        scratch = max(9 * network.records - stored, 8 * network.records * is_saved)
        needed, kernels = slots + 32 * network.persons, ("network.building",)
        return Cost(seconds, memory, needed, stored, scratch, (NUMBA,), kernels, 0.75 * memory)

    def reading(self, rows: int, columns: int) -> Cost:
        seconds = SMALL_SECONDS + self.speeds.key * rows * (9 + 3 * columns)
        memory = rows * (READ_BYTES + READ_CELL_BYTES * columns) + 250 * min(rows, 1 << 18)
        disk = SMALL_BYTES + (0 if self.are_least else rows * (4 + 1.5 * columns))
        return Cost(seconds, memory, rows * (16 + 4 * columns), disk, kept=0.75 * memory)

    def joining(self, persons: int, times: float = 1) -> Cost:
        """Match the keys of two tables of persons."""
        seconds = SMALL_SECONDS + times * self.speeds.key * persons * work.beyond_cache(persons)
        return Cost(seconds, JOIN_BYTES * persons, 16 * persons, kept=0.5 * JOIN_BYTES * persons)

    def linking(self, persons: int) -> Cost:
        """A join that also looks for keys lost to their spelling."""
        cost = self.joining(persons, 1.4)
        return replace(cost, memory=2 * cost.memory, kept=2 * cost.memory)

    def choosing_layers(self, network: NetworkSize, ties: int) -> Cost:
        seconds = SMALL_SECONDS + self.speeds.byte * 25 * network.ties
        memory = _passing(network) + 40 * min(2 * network.ties, 1 << 22)
        return Cost(seconds, memory, disk=stored_bytes(replace(network, ties=ties)))

    def training(self, network: NetworkSize, settings: DeepWalk | Line, *, on_gpu: bool = False) -> Cost:
        """Both methods jump about in the arcs, at 4 bytes each, so all of those must stay in memory."""
        persons, arcs = network.persons, 8 * network.ties
        if isinstance(settings, Line):
            parts = {"first": 1, "second": 2, "both": 3}[settings.order]
            tables = vector_bytes(persons, parts * work.padded(settings.dimension))
            vectors, tokens = (
                vector_bytes(persons, settings.width),
                work.samples(persons, network.ties, settings),
            )
            # At the end the vectors are copied out of the table. A person has offsets, factors and signposts.
            memory, needed = (
                tables + arcs + vectors + 30 * persons,
                tables + max(arcs, vectors) + 16 * persons,
            )
            kernel = "embedding.line_training"
        else:
            tables = 2 * vector_bytes(persons, work.padded(settings.dimension))
            vectors, tokens = vector_bytes(persons, settings.dimension), work.tokens(persons, settings)
            own, kernel = 50, "embedding.training"  # offsets, visits, noise, and the order of the starts
            if settings.backend == "gensim":
                tables, own, kernel = 2 * vectors, GENSIM_BYTES, "embedding.walks"
            memory, needed = tables + arcs + own * persons, tables + arcs + 32 * persons
        if on_gpu:  # the arcs and the tables only pass through
            memory, needed = memory - tables + vectors, vectors
        seconds = SMALL_SECONDS + self.speeds.token * tokens
        # The last checkpoint stays until the next is whole, or the result is. A run can do without them.
        saves = 0 if self.are_least else seconds // self.checkpoint_seconds
        saved = tables + 8 * persons
        scratch = 2 * saved - vectors if saves > 1 else saves * saved
        return Cost(seconds, memory, needed, vectors, scratch, (NUMBA,), (kernel,))

    def reading_vectors(self, persons: int, width: int) -> Cost:
        cost, vectors = self.joining(persons, 2 + width / 4), vector_bytes(persons, width)
        return replace(cost, memory=cost.memory + vectors, disk=vectors)

    def dine(self, persons: int, width: int, *, on_gpu: bool) -> Cost:
        """It draws rows from the mapped vectors, and fills a mapped result."""
        vectors = vector_bytes(persons, width)
        seconds = self.speeds.dine * work.dine_steps(persons) * work.dine_step(persons, width)
        batch = 80 * min(persons, work.DINE_BATCH) * width
        memory = 2 * vectors + 16 * persons + batch
        return Cost(seconds, memory, 0 if on_gpu else vectors, vectors, libraries=(TORCH,))

    def extracting(self, persons: int, width: int, respondents: int) -> Cost:
        own = vector_bytes(respondents, width)
        mapped = min(vector_bytes(persons, width), PAGE_BYTES * respondents)
        return Cost(SMALL_SECONDS + 10 * self.speeds.byte * own, mapped + 4 * own, own, SMALL_BYTES + own)

    def contacts(
        self, network: NetworkSize, listed: int, attributes: int, respondents: int, columns: int
    ) -> Cost:
        cost = self.joining(listed if attributes else 0, 1 + attributes / 3)
        arcs = 2 * network.ties * min(1, respondents / max(1, network.persons))
        records = 10 * network.persons * attributes
        return Cost(
            cost.seconds + self.speeds.arc * arcs,
            cost.memory + records + _passing(network) + 16 * respondents * columns,
            records,
            SMALL_BYTES + 4 * respondents * columns,
            libraries=(NUMBA,),
            kernels=("network.contacts",),
            kept=cost.kept,
        )

    def fitting(self, model: work.Fitting) -> Cost:
        speed = getattr(self.speeds, model.estimator) * BESIDE_TRIAL[model.estimator]
        seconds = SMALL_SECONDS + speed * work.fits(model)
        splits = 8.0 * model.rows * (model.width + 20) * model.inner_folds
        memory = COPIES[model.estimator] * min(splits * model.folds, max(splits, TUNING_BYTES))
        # Each core fits a model of its own.
        memory += min(self.cores, model.folds * model.inner_folds) * (2 * MB + splits / model.inner_folds)
        return Cost(seconds, memory, 8 * model.rows * model.width, 2 * SMALL_BYTES, libraries=(MODELS,))

    def explaining(self, model: work.Fitting) -> Cost:
        """One search on all respondents, and SHAP values for each of them."""
        cost, is_trees = self.fitting(model), model.estimator == "xgb"
        return replace(
            cost,
            seconds=cost.seconds * 1.5 / model.folds + is_trees * self.speeds.xgb * TREE_SHAP * model.rows,
            disk=SMALL_BYTES + 8 * model.rows * model.width,
            libraries=(MODELS, NUMBA),
            kernels=("prediction.tree_shap",) if is_trees else (),
        )

    def utility(self, network: NetworkSize, width: int) -> Cost:
        """It reads the vectors at random, and fills a mapped table of strengths."""
        vectors = vector_bytes(network.persons, width)
        # For about six relations a layer: each core has its own, and the tables are made from many copies.
        histograms = 8 * 256 * width * 6 * network.layers * (40 + self.cores)
        return Cost(
            0.1 + self._pass_seconds(network, width),
            2 * vectors + _passing(network, WINDOW_ARCS + (self.cores << 20)) + histograms,
            vectors,
            vectors + MB,
            libraries=(NUMBA,),
            kernels=("explanation.utility",),
        )

    def strength(self, persons: int, width: int, listed: int, attributes: int) -> Cost:
        cost, vectors = self.joining(listed, 1 + attributes / 2), vector_bytes(persons, width)
        seconds = cost.seconds + self.speeds.byte * 1.5 * attributes * vector_bytes(listed, width)
        return replace(
            cost, seconds=seconds, memory=1.6 * cost.memory + vectors + 24 * min(listed, 1 << 17) * width
        )

    def differences(self, network: NetworkSize, width: int, listed: int, attributes: int) -> Cost:
        cost = self.joining(listed, 1 + attributes)
        needed = vector_bytes(network.persons, width) + 8 * network.persons * attributes
        spans = self.cores * min(network.ties, 1 << 19) * (40 + 8 * attributes)
        return Cost(
            cost.seconds + self._pass_seconds(network, width) * (0.4 + 0.08 * attributes),
            needed + cost.memory + spans + _passing(network, each=4),
            needed,
            libraries=(NUMBA,),
            kernels=("explanation.differences",),
        )

    def stability(self, persons: int, width: int, repeats: int) -> Cost:
        """It maps one repeat's strengths at a time."""
        vectors = vector_bytes(persons, width)
        seconds = 0.1 + self.speeds.byte * 2 * repeats * vectors
        return Cost(seconds, vectors + 8 * persons + min(vectors, 50 * MB))

    def aggregating(self, network: NetworkSize, listed: int) -> Cost:
        cost, counts = self.joining(listed), self.by_region(network.layers)
        return Cost(
            cost.seconds + counts.seconds + 0.25 * self._pass_seconds(network, 0),
            cost.memory + counts.memory + _passing(network, SWEEP_ARCS),
            cost.needed,
            counts.disk if not self.are_least else 8 * self.regions**2,
            libraries=(NUMBA,),
            kernels=("regions.aggregation",),
            kept=cost.kept,
        )

    def mapping(self, network: NetworkSize, width: int, listed: int) -> Cost:
        cost, cells = self.joining(listed), self.regions**2 * width
        vectors = vector_bytes(network.persons, width)
        return Cost(
            cost.seconds + 0.75 * self._pass_seconds(network, width) + 30 * self.speeds.byte * cells,
            cost.memory + vectors + _passing(network, SWEEP_ARCS, 4) + 24 * min(cells, REGION_CELLS),
            vectors,
            libraries=(NUMBA,),
            kernels=("regions.aggregation",),
            kept=cost.kept,
        )

    def by_region(self, layers: int) -> Cost:
        """Work on every pair of regions, in each layer and in all together."""
        cells = self.regions**2 * (1 + layers * (layers > 1))
        return Cost(
            SMALL_SECONDS + self.speeds.key * cells,
            8 * cells + 60 * self.regions**2,
            disk=SMALL_BYTES + (0 if self.are_least else 8 * cells),
        )

    def communities(self, runs: int) -> Cost:
        return Cost(
            SMALL_SECONDS + self.speeds.louvain * work.louvain_runs(self.regions, runs),
            (56 + 8 * self.cores) * self.regions**2,
            8 * self.regions**2,
            libraries=(NUMBA,),
            kernels=("communities.louvain",),
        )

    def _pass_seconds(self, network: NetworkSize, width: int) -> float:
        wider = max(1, width / work.USUAL.dimension)
        return self.speeds.arc * 2 * network.ties * wider * work.pass_slowing(network.persons, self.cores)
