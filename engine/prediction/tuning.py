"""The search for an estimator's settings: Optuna's TPE over the mean score of a loop of folds."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean

import numpy as np
import optuna

from engine.arrays import Ints
from engine.devices import Device
from engine.prediction.boosting import Boosting
from engine.prediction.encoding import Encoder, Features
from engine.prediction.learner import Learner, Settings
from engine.prediction.ledger import Ledger
from engine.prediction.linear import Linear
from engine.prediction.metrics import score
from engine.prediction.neighbours import Neighbours
from engine.prediction.target import Target

LEARNERS: dict[str, type[Learner]] = {"linear": Linear, "knn": Neighbours, "xgb": Boosting}

SEED = 42
FIRST_ROUND = 10
"""TPE draws its first ten trials at random, so nothing is lost by asking for them together."""
LATER_ROUNDS = 4
"""Trials asked for at a time. It is fixed, so that the search is the same on any number of cores."""
SURVIVORS = {1: 5, 2: 2}
"""After so many folds, a trial goes on only if it is among the best so many of those that came as far."""


@dataclass(frozen=True)
class Search:
    """How to tune: the estimator ("linear", "knn" or "xgb"), how many trials, and whether to prune them."""

    estimator: str
    trials: int
    prune: bool
    device: Device = "cpu"


@dataclass
class Trial:
    """One candidate, and its score on each fold that it has seen."""

    number: int
    settings: Settings
    scores: list[float] = field(default_factory=list)
    pruned: bool = False

    @property
    def inner_score(self) -> float:
        return fmean(self.scores)

    @property
    def settings_json(self) -> str:
        return json.dumps(self.settings, sort_keys=True)


def best_trial(trials: Sequence[Trial]) -> Trial:
    """Return the best of the trials that saw every fold; the first wins a tie."""
    return max((trial for trial in trials if not trial.pruned), key=lambda trial: trial.inner_score)


def bind(
    estimator: str, features: Features, target: Target, train: Ints, test: Ints, device: Device = "cpu"
) -> Learner:
    """Return the estimator for one split, with everything fitted on the `train` rows alone."""
    encoder = Encoder(features, train)
    return LEARNERS[estimator](encoder.encode(train), target.take(train), encoder.encode(test), device)


def tune(
    features: Features,
    target: Target,
    loops: Sequence[Ints],
    search: Search,
    pool: Executor,
    report: Callable[..., None],
    ledger: Ledger | None = None,
) -> list[list[Trial]]:
    """Run one search for each loop of folds, and return the trials of each.

    A loop gives every row's fold, or -1 for a row that it may not see. The searches share nothing; they
    advance in step only to give the pool enough to do. `report` is called as each trial ends; once any has
    seen every fold, with `best`: the mean over the searches of their best scores so far. What the `ledger`
    already holds is not fitted again.
    """
    kind = LEARNERS[search.estimator]
    folds = int(loops[0].max()) + 1
    ledger = ledger or Ledger()
    splits = [
        [_Split(search, features, target, loop, fold, ledger.next_page()) for fold in range(folds)]
        for loop in loops
    ]
    studies = [_Study(kind, target, of_loop) for of_loop in splits]
    measures: dict[str, float] = {}
    for size in _round_sizes(search.trials):
        for study in studies:
            study.ask(size)
        for stage in _stages(folds, search.prune and kind.fits_afresh):
            _score_running(studies, stage, kind, pool, ledger)
            if stage.stop < folds:
                for study in studies:
                    for _ in study.prune(stage.stop):
                        report(**measures)
        for study in studies:
            study.tell()
        measures["best"] = fmean(best_trial(study.trials).inner_score for study in studies)
        for _ in range(sum(len(study.running) for study in studies)):
            report(**measures)
    return [study.trials for study in studies]


def _round_sizes(trials: int) -> Iterator[int]:
    yield min(FIRST_ROUND, trials)
    for done in range(FIRST_ROUND, trials, LATER_ROUNDS):
        yield min(LATER_ROUNDS, trials - done)


def _stages(folds: int, prune: bool) -> list[range]:
    """Return the runs of folds between which trials are pruned."""
    cuts = [seen for seen in SURVIVORS if prune and seen < folds]
    return [range(start, stop) for start, stop in zip([0, *cuts], [*cuts, folds], strict=True)]


class _Split:
    """One fold of a loop, held out from the others. It scores settings, each only once."""

    def __init__(
        self,
        search: Search,
        features: Features,
        target: Target,
        loop: Ints,
        fold: int,
        known: dict[str, float],
    ) -> None:
        train, test = np.flatnonzero((loop >= 0) & (loop != fold)), np.flatnonzero(loop == fold)
        self.train_persons = len(train)
        self._bind = partial(bind, search.estimator, features, target, train, test, search.device)
        self._learner: Learner | None = None
        self._truth, self._known = target.take(test), known

    def prepare(self, trials: Sequence[Trial]) -> None:
        """Bind the estimator, unless all these trials were scored before a restart."""
        if self._learner is None and any(trial.settings_json not in self._known for trial in trials):
            self._learner = self._bind()
            if not self._learner.fits_afresh:  # a fit starts from the earlier ones, so they are made again
                for settings in self._known:
                    self._learner.predict(json.loads(settings))

    def scores(self, trials: Sequence[Trial]) -> list[float]:
        # In order of their settings, so that each fit along a path starts close to its solution.
        for trial in sorted(trials, key=lambda trial: list(trial.settings.values())):
            if trial.settings_json not in self._known:
                assert self._learner is not None
                self._known[trial.settings_json] = score(self._truth, self._learner.predict(trial.settings))
        return [self._known[trial.settings_json] for trial in trials]


class _Study:
    """One loop's search."""

    def __init__(self, kind: type[Learner], target: Target, splits: list[_Split]) -> None:
        self.splits = splits
        self.trials: list[Trial] = []
        self._asked: list[optuna.Trial] = []
        self._rounded = kind.rounded
        self._space = kind.space(target, min(split.train_persons for split in splits))
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)  # or it announces each new study
        self._study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=SEED))
        optuna.logging.set_verbosity(verbosity)
        for settings in kind.starts:
            self._study.enqueue_trial(settings)

    @property
    def running(self) -> list[Trial]:
        return [self.trials[asked.number] for asked in self._asked if not self.trials[asked.number].pruned]

    def ask(self, size: int) -> None:
        self._asked = [self._study.ask(self._space) for _ in range(size)]
        self.trials += [Trial(asked.number, self._rounded(asked.params)) for asked in self._asked]

    def prune(self, seen: int) -> list[Trial]:
        """Stop the running trials that lag after so many folds, and return them."""
        rivals = [trial for trial in self.trials if len(trial.scores) >= seen]
        rivals.sort(key=lambda trial: -fmean(trial.scores[:seen]))
        survivors = {trial.number for trial in rivals[: SURVIVORS[seen]]}
        lagging = [trial for trial in self.running if trial.number not in survivors]
        for trial in lagging:
            trial.pruned = True
        return lagging

    def tell(self) -> None:
        for asked in self._asked:
            trial = self.trials[asked.number]
            if trial.pruned:
                asked.report(trial.inner_score, len(trial.scores))
                self._study.tell(asked, state=optuna.trial.TrialState.PRUNED)
            else:
                self._study.tell(asked, trial.inner_score)


def _batches(trials: list[Trial], kind: type[Learner]) -> list[list[Trial]]:
    """Trials that build on each other stay in one thread."""
    if not kind.fits_afresh:
        return [trials]
    return [[trial] for trial in sorted(trials, key=lambda trial: -kind.effort(trial.settings))]


def _score_running(
    studies: Sequence[_Study], folds: range, kind: type[Learner], pool: Executor, ledger: Ledger
) -> None:
    """Score the running trials on these folds."""
    for prepared in [
        pool.submit(study.splits[fold].prepare, study.running) for study in studies for fold in folds
    ]:
        prepared.result()
    tasks = [
        (trials, pool.submit(study.splits[fold].scores, trials))
        for study in studies
        for fold in folds
        for trials in _batches(study.running, kind)
    ]
    for trials, task in tasks:
        for trial, value in zip(trials, task.result(), strict=True):
            trial.scores.append(value)
        ledger.save_if_due()
