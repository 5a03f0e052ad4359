"""Every view of the report, in the order of the page, with the tables that it needs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from engine.errors import listed
from sessions.reruns import SECOND_BEST, base_outcome
from sessions.tables import Tables
from tui.report.exhibits import Exhibits, Gap, Listing, Plate, sentences
from tui.report.release import notes_on
from tui.report.views import (
    communities,
    connectivity,
    grid,
    pipeline,
    prediction,
    recurrence,
    regions,
    sample,
    shap,
    utility,
)


@dataclass(frozen=True)
class View:
    title: str
    tables: Sequence[str]
    show: Callable[..., Exhibits]
    """It takes the tables and, in the sections of an outcome, its name."""
    study: str
    """What a study must have to give those tables."""
    also: Sequence[str] = ()
    """Further tables that it prints numbers of, if they are there."""


_OUTCOME, _EMBEDDING = "an outcome", "an outcome and an embedding"
_ATTRIBUTES, _SEEDS = f"{_EMBEDDING}, and persons.attributes", "explain.repeats of 2 or more"
_REGIONS, _TWO_NETWORKS = "a [regions] section", "two networks with regions"
_UTILITY = f"{_REGIONS}, and an explained embedding or flows with a utility"

NETWORKS = (
    View("The networks", ["networks"], sample.networks, "a network of ties"),
    View("Ties by relation type", ["relations"], sample.relations, "a network of ties"),
    View("The pipeline, and one tie's utility", ["example_tie"], pipeline.pipeline, _EMBEDDING),
)
PREDICTION = (
    View("The ladder of baselines", ["ladder"], prediction.ladder, "an outcome with covariates or baselines"),
    View("Paired verdicts", ["verdicts"], prediction.verdicts, _OUTCOME),
    View("Scores by feature set", ["score_summary"], prediction.score_summary, _OUTCOME),
    View("The score of every model", ["leaderboard"], prediction.all_models, _OUTCOME),
    View(
        "The ranking of layers",
        ["layer_ranking"],
        prediction.layer_ranking,
        "several sets in embeddings.layers",
    ),
    View("What each setting is worth", ["factor_verdicts"], grid.factor_verdicts, _OUTCOME),
    View("The selected models", ["explained"], grid.selected_models, "a linear or XGBoost model"),
)
EXPLANATION = (
    View("The top predictors", ["importance", "shap_deciles"], shap.importance, "a linear or XGBoost model"),
    View("Edge utility by relation type", ["utility"], utility.by_relation, _EMBEDDING),
    View("Person strength by attribute", ["strength"], utility.strength, _ATTRIBUTES),
    View(
        "Person strength and numeric attributes",
        ["strength_correlations"],
        utility.strength_correlations,
        f"{_EMBEDDING}, and a number in persons.attributes",
    ),
    View("Edge utility by difference", ["utility_by_difference"], utility.by_difference, _ATTRIBUTES),
)
CHECKS = (
    View("Stability over seeds", ["stability"], recurrence.stability, _SEEDS),
    View("The dimension of each seed", ["stability_dimensions"], recurrence.dimensions, _SEEDS),
    View("The sensitivity rerun", ["sensitivity"], recurrence.sensitivity, "explain.second_best = true"),
)
SAMPLE = (
    View("From respondents to the sample", ["linkage"], sample.linkage, _OUTCOME),
    View("Numeric variables of the sample", ["sample_numbers"], sample.numbers, _OUTCOME),
    View("Categorical variables of the sample", ["sample_levels"], sample.levels, _OUTCOME),
    View(
        "Associations between the variables",
        ["associations"],
        sample.associations,
        "an outcome with covariates",
    ),
    View("Contrasts", ["contrasts"], grid.contrasts, _OUTCOME),
    View("The posterior predictive check", ["predictive_check"], grid.predictive_check, _OUTCOME),
    View("Search spaces and chosen values", ["hyperparameters"], grid.hyperparameters, _OUTCOME),
)
REGIONS = (
    View("Region strength", ["region_strength"], regions.strength, _UTILITY),
    View(
        "Correlations over regions",
        ["region_correlations"],
        regions.correlations,
        "regions.variables or regions.outcome",
    ),
    View("The most extreme pairs of regions", ["region_pair_extremes"], regions.extremes, _UTILITY),
)
CONNECTIVITY = (
    View("The heaviest pairs of regions", ["heaviest_pairs"], connectivity.heaviest_pairs, _REGIONS),
    View(
        "Pair weights in two networks",
        ["similarity_scatter"],
        connectivity.scatter,
        _TWO_NETWORKS,
        ["similarity"],
    ),
    View("Similarity by layer and weighting", ["similarity"], connectivity.similarity, _TWO_NETWORKS),
    View("Distance decay", ["decay_bins"], connectivity.decay, "regions with centroids or shapes", ["decay"]),
    View(
        "Similarity by distance",
        ["similarity_by_distance"],
        connectivity.similarity_by_distance,
        f"{_TWO_NETWORKS} that have centroids or shapes",
    ),
)
COMMUNITIES = (
    View("Maps of the communities", ["communities"], communities.communities, _REGIONS),
    View("How alike the partitions are", ["ami"], communities.likeness, _REGIONS),
    View("The consensus behind each partition", ["consensus"], communities.consensus, _REGIONS),
)
BY_OUTCOME = {
    "prediction": PREDICTION,
    "explanation": (*EXPLANATION, *CHECKS),
    "second-best model": EXPLANATION,
    "sample and models": SAMPLE,
}
OF_PLACES = {"Regions": REGIONS, "Connectivity": CONNECTIVITY, "Communities": COMMUNITIES}
VIEWS = (*NETWORKS, *PREDICTION, *EXPLANATION, *CHECKS, *SAMPLE, *REGIONS, *CONNECTIVITY, *COMMUNITIES)


def exhibits_of(tables: Tables) -> tuple[dict[str, list[Plate | Listing]], list[Gap]]:
    """Return what each section shows, and the views that are not shown."""
    sections, gaps = {}, list(_without_tables(tables))
    for heading, views, outcome in _sections(tables):
        found = [
            exhibit
            for view in views
            if not _missing(view, tables)
            for exhibit in _show(view, tables, outcome)
        ]
        gaps += [exhibit for exhibit in found if isinstance(exhibit, Gap)]
        if shown := [exhibit for exhibit in found if not isinstance(exhibit, Gap)]:
            sections[heading] = shown
    return sections, gaps


def _sections(tables: Tables) -> Iterator[tuple[str, Sequence[View], str | None]]:
    yield "Networks", NETWORKS, None
    named = (tables[name].get_column("outcome", default=None) for name in tables.names)
    outcomes = dict.fromkeys(
        name
        for column in named
        if column is not None
        for name in column.drop_nulls().unique(maintain_order=True)
    )
    for outcome in dict.fromkeys(map(base_outcome, outcomes)):
        for part, views in BY_OUTCOME.items():
            name = outcome + SECOND_BEST if views is EXPLANATION else outcome
            if name == outcome or name in outcomes:
                yield f"Outcome {outcome}: {part}", views, name
    for heading, views in OF_PLACES.items():
        yield heading, views, None


def _missing(view: View, tables: Tables) -> list[str]:
    return [name for name in view.tables if name not in tables.names]


def _without_tables(tables: Tables) -> Iterator[Gap]:
    """Views that are missing for one reason are told together."""
    by_study: dict[str, list[View]] = {}
    for view in VIEWS:
        if _missing(view, tables):
            by_study.setdefault(view.study, []).append(view)
    for study, views in by_study.items():
        names = [name for view in views for name in _missing(view, tables)]
        noun = "tables" if len(names) > 1 else "table"
        yield Gap(
            "; ".join(view.title for view in views),
            f"The release lacks the {noun} {listed(names)}, for which a study needs {study}.",
        )


def _show(view: View, tables: Tables, outcome: str | None) -> Exhibits:
    found = view.show(tables, outcome) if outcome else view.show(tables)
    if shown := [exhibit for exhibit in found if not isinstance(exhibit, Listing) or exhibit.rows]:
        notes = notes_on(tables, *view.tables, *view.also)
        yield from (exhibit if isinstance(exhibit, Gap) else _with_notes(exhibit, notes) for exhibit in shown)
    else:
        title = f"{view.title} for {outcome}" if outcome else view.title
        yield Gap(
            title,
            f'The table "{view.tables[0]}" has nothing to show: its values are hidden, or there are none.',
        )


def _with_notes(exhibit: Plate | Listing, notes: Sequence[str]) -> Plate | Listing:
    """A figure travels with its caption, so that says where the release is not the study's own result."""
    lacks_dsci = isinstance(exhibit, Plate) and exhibit.kind.endswith(("-count", "-sci"))
    own = (note for note in notes if not (lacks_dsci and note.startswith("DSCI")))
    return replace(exhibit, caption=sentences(exhibit.caption, *own))
