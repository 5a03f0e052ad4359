"""What each pane holds: its views, what they can be narrowed by, and how to read them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from sessions.stages.connectivity import WEIGHTINGS
from sessions.stages.prediction import DIMENSION
from sessions.tables import Tables
from tui.app.focus import Value, model_label


@dataclass(frozen=True)
class Facet:
    """Something to narrow a table by. Its first value is the default; rows without a value always stay."""

    name: str
    of: pl.Expr
    preferred: Callable[[pl.DataFrame, Tables], Sequence[Value]] = lambda rows, tables: ()
    """Values to put first."""
    steps: bool = False
    """Whether left and right step through it."""


@dataclass(frozen=True)
class PaneView:
    title: str
    table: str
    facets: Sequence[Facet] = ()
    also: str = ""
    """A table whose chart goes below, narrowed alike."""
    orders: Sequence[str] = ()
    """Columns to sort by, which left and right step through."""


@dataclass(frozen=True)
class Pane:
    views: Sequence[PaneView]
    sections: Sequence[str]
    """Of the study file, for editing."""
    needs: str
    """What the study must have for this pane to fill."""
    help: str


def _in_shap_order(rows: pl.DataFrame, tables: Tables) -> list[Value]:
    order: list[Value] = []
    for selected in tables.rows("selected", outcome=rows["outcome"][0]):
        model = {key: selected[key] for key in ("outcome", "feature_set", "dine")}
        features = [row["feature"] for row in tables.rows("importance", **model)]
        order += [
            selected["dimension"],
            *(int(f.removeprefix(DIMENSION)) for f in features if f.startswith(DIMENSION)),
        ]
    return order


def _explained_first(rows: pl.DataFrame, tables: Tables) -> list[Value]:
    chosen = tables.about("explained", outcome=rows["outcome"][0])
    return chosen.select(MODEL.of).to_series().to_list() if chosen.height else []


def _column(name: str, *, steps: bool = False) -> Facet:
    return Facet(name, pl.col(name), steps=steps)


NETWORK, OUTCOME, ATTRIBUTE = _column("network"), _column("outcome"), _column("attribute")
EMBEDDING = _column("embedding", steps=True)
DIMENSIONS = Facet("dimension", pl.col("dimension"), _in_shap_order, steps=True)
WEIGHTING = Facet("weighting", pl.col("weighting"), lambda rows, tables: list(WEIGHTINGS), steps=True)
SOURCE = Facet("outcome", pl.coalesce("outcome", "network"))
PAIR = Facet("networks", pl.col("a") + " and " + pl.col("b"))
MODEL = Facet(
    "model",
    pl.struct("feature_set", "dine").map_elements(lambda row: model_label(**row), pl.String),
    _explained_first,
    steps=True,
)

PANES = (
    Pane(
        [
            PaneView("layers", "layers", [NETWORK], "degrees"),
            PaneView("relation types", "relations", [NETWORK]),
            PaneView("degree", "degrees", [NETWORK]),
            PaneView("linkage", "linkage", [OUTCOME]),
            PaneView("classes", "classes", [OUTCOME]),
            PaneView("respondents' numbers", "sample_numbers", [OUTCOME]),
            PaneView("respondents' categories", "sample_levels", [OUTCOME]),
            PaneView("associations", "associations", [OUTCOME]),
        ],
        ["persons", "networks", "survey"],
        "a network of ties, or an outcome",
        "A tie is a pair of persons, whichever way and however often it was recorded. It counts once in "
        "the network, and under each of its layers and relation types, so the bars can add up to more "
        "than the ties.\n\n"
        "Linkage counts the persons left after each join and filter. A large drop usually means a wrong "
        "key column.",
    ),
    Pane(
        [PaneView("training", "embeddings", [EMBEDDING], "dine"), PaneView("DINE", "dine", [EMBEDDING])],
        ["embeddings"],
        "a network of ties, and an outcome or [[embeddings]]",
        "LINE gives tied persons (first order) and persons with the same contacts (second order) similar"
        " vectors. DeepWalk gives persons who meet on random walks similar vectors. Neither sees an outcome."
        " In DeepWalk, for a person u, a nearby person v on a walk and random persons n, with s the logistic"
        " function:\n\n    loss = -log s(x_u . c_v) - sum of log s(-x_u . c_n)\n\nA loss that is still"
        " falling at the end asks for more walks. DINE then turns the vectors X into H, with values from 0 to"
        " 1 and dimensions meant to overlap less:\n\n    H = s(X W + b)      loss = reconstruction + size +"
        " orthogonality",
    ),
    Pane(
        [
            PaneView("scores", "scores", [OUTCOME], "verdicts"),
            PaneView("verdicts", "verdicts", [OUTCOME]),
            PaneView("ladder", "ladder", [OUTCOME]),
            PaneView("layers", "layer_ranking", [OUTCOME]),
            PaneView(
                "leaderboard",
                "leaderboard",
                [OUTCOME],
                orders=("rank", "feature_set", "estimator", "embedding", "sd"),
            ),
            PaneView("feature sets", "score_summary", [OUTCOME]),
            PaneView("factors", "factor_verdicts", [OUTCOME]),
            PaneView("contrasts", "contrasts", [OUTCOME]),
            PaneView("predictive check", "predictive_check", [OUTCOME]),
            PaneView("hyperparameters", "hyperparameters", [OUTCOME]),
        ],
        ["outcomes", "prediction"],
        "an outcome",
        "Each model is tuned on inner folds and scored on outer folds that it has never seen, with "
        "households kept whole. An AUC of 0.5, or an R2 of 0, is chance. Enter on a model shows its "
        "folds and trials.\n\n"
        "A verdict pairs two models fold by fold. With d their differences over F folds:\n\n"
        "    interval = mean(d) +- t(0.975, F - 1) sqrt((1/F + 1/(F - 1)) var(d))\n\n"
        "It says better or worse only if the interval excludes 0. An embedding mostly knows where a "
        "person lives, so the honest test is the ladder: covariates, then region, degree and the contacts' "
        "make-up, then embeddings on top of them all. Each rung is judged against the one below.\n\n"
        "The contrasts are the embedding study's beta regression, whose intervals are too narrow. In the "
        "leaderboard, left and right change the order.",
    ),
    Pane(
        [
            PaneView("top predictors", "importance", [OUTCOME, MODEL]),
            PaneView("explained models", "explained"),
        ],
        ["explain", "outcomes", "prediction"],
        "an outcome, and the linear or XGBoost estimator",
        "A SHAP value is what one predictor adds to one person's prediction:\n\n"
        "    prediction = base value + sum of the SHAP values\n\n"
        "Persons are cut into tenths by SHAP value, and a dot is a tenth's mean, never a person. High "
        "values on the right mean that more of the predictor goes with more of the outcome. Importance "
        "is the mean size of the ten.\n\n"
        "Enter on a DINE dimension opens its utility. Dimension numbers mean nothing across runs.",
    ),
    Pane(
        [
            PaneView("by relation type", "utility", [OUTCOME, DIMENSIONS]),
            PaneView("distributions", "utility_histogram", [OUTCOME, DIMENSIONS]),
            PaneView("person strength", "strength", [OUTCOME, ATTRIBUTE, DIMENSIONS]),
            PaneView("strength and numbers", "strength_correlations", [OUTCOME, DIMENSIONS]),
            PaneView("by difference", "utility_by_difference", [OUTCOME, _column("attribute", steps=True)]),
            PaneView("stability", "stability", [OUTCOME, _column("kind", steps=True)]),
            PaneView("seeds", "stability_dimensions", [OUTCOME]),
            PaneView("second-best model", "sensitivity", [OUTCOME]),
            PaneView("one tie", "example_tie"),
        ],
        ["explain", "persons", "networks"],
        "a network of ties, an outcome, and the linear or XGBoost estimator",
        "Edge utility is what a dimension adds to the likeness of the two persons of a tie. With e_j = "
        "h_u[j] h_v[j] over D dimensions:\n\n"
        "    utility_d = (e_d - mean(e)) / (D - 1)\n\n"
        "It is positive when the two share more in d than in an average dimension. Charts turn the sign "
        "so that positive means more of the focus class; tables keep it as computed. A person's strength is "
        "the sum over their ties.\n\n"
        "A pattern is stable, and marked *, if every seed gives it the same sign and it is larger than "
        "random dimensions would make any pattern 19 times in 20.\n\n"
        "Left and right step through the dimensions in SHAP order. Enter on a relation shows its "
        "distribution.",
    ),
    Pane(
        [
            PaneView("strength", "region_strength", [SOURCE, DIMENSIONS]),
            PaneView("correlations", "region_correlations", [SOURCE, DIMENSIONS]),
            PaneView("extreme pairs", "region_pair_extremes", [SOURCE]),
        ],
        ["regions"],
        "[regions], and an explained embedding or flows with a utility column",
        "gamma(m, n) is the mean utility of the ties between two regions. A region's strength sums it "
        "over all regions, itself included:\n\n"
        "    Q(m) = sum over n of gamma(m, n)\n\n"
        "Maps are shaded around the mean over regions, in steps of 0.8 sd. Correlations are over "
        "regions and say nothing about persons; name controls under [regions] to hold other statistics "
        "fixed. Press / to find a region.",
    ),
    Pane(
        [
            PaneView("similarity", "similarity", [PAIR], "similarity_by_distance"),
            PaneView("distance decay", "decay"),
            PaneView("scatter", "similarity_scatter", [PAIR, WEIGHTING]),
            PaneView("by distance", "similarity_by_distance", [PAIR]),
            PaneView("heaviest pairs", "heaviest_pairs", [WEIGHTING]),
        ],
        ["connectivity", "regions"],
        "[regions], and a network that can be placed in them",
        "For two regions with N_i and N_j people:\n\n"
        "    Count = their ties\n"
        "    SCI   = Count / (N_i N_j)\n"
        "    DSCI  = SCI / the mean SCI at that distance\n\n"
        "Similarity is Pearson's r of the logarithms, on pairs with ties in both networks. Count mostly "
        "reflects size, and SCI distance; DSCI is what is left. The decay exponent is the slope of log "
        "SCI on log distance: nearer to 0 reaches farther.",
    ),
    Pane(
        [
            PaneView("maps", "communities", [WEIGHTING]),
            PaneView("AMI", "ami"),
            PaneView("profiles", "community_profiles", [NETWORK, WEIGHTING]),
        ],
        ["communities", "connectivity", "regions"],
        "[regions], and a network that can be placed in them",
        "Louvain runs many times, then again on how often it put two regions together, until all runs "
        "agree. A small letter marks a region on which the first runs disagreed: its border is "
        "uncertain.\n\n"
        "AMI compares two partitions by their mutual information MI and entropies H:\n\n"
        "    AMI = (MI - E[MI]) / (mean H - E[MI])\n\n"
        "1 is the same partition and 0 is chance. Enter on a cell shows the two maps.",
    ),
)
