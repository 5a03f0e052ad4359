"""The methods in words for a paper, from the study as it ran. What the release lacks is left out."""

from collections.abc import Iterable, Iterator, Sequence

from sessions.findings.checks import seeds_of
from sessions.findings.phrases import METRICS, named
from sessions.stages.prediction import BEST
from sessions.tables import Row, Tables
from tui.report.exhibits import counted, sentences
from tui.report.release import Release, notes_on

ESTIMATORS = {"knn": "k nearest neighbours", "xgb": "gradient-boosted trees (XGBoost)"}
BASELINES = {
    "covariates": "the covariates",
    "region": "the region of residence",
    "degree": "the number of ties in each layer",
    "neighbours": "the make-up of a person's contacts",
    "embeddings": "the embeddings",
}
RECOMPUTED = ("region_correlations", "connectivity", "similarity", "decay", "communities", "ami")
TRAINING = {
    "deepwalk": (
        "DeepWalk",
        {
            "dimension": "{} dimensions",
            "num_walks": "{} walks from each person",
            "walk_length": "walk length {}",
            "window_size": "window {}",
            "negatives": "{} negative samples",
            "epochs": "{} epochs",
        },
    ),
    "line": (
        "LINE",
        {
            "dimension": "{} dimensions for each order",
            "order": "order {}",
            "negatives": "{} negative samples",
        },
    ),
}


def preface(release: Release) -> str:
    rules = release.setting("export", "rules")
    checked = f'tables that pass the configured rules of "{rules}"' if rules else "released tables"
    return sentences(
        f"Everything here is drawn from {checked}, and from nothing else.",
        'A value that the release does not give reads "hidden": the rules withheld it, or it is undefined.',
        "It never stands for 0.",
        _rounding(release),
        notes_on(release.tables, *release.tables.names)
        and "Where a released result can differ from the study's own, its caption says so.",
    )


def _rounding(release: Release) -> str:
    step = int(release.setting("export", "round_to") or 1)
    return f"Counts are rounded to the nearest {step}." if step > 1 else ""


def methods(release: Release) -> list[str]:
    tables = release.tables
    paragraphs = (
        [*_networks(tables), *_embeddings(tables)],
        [*_outcomes(release), *_validation(release)],
        _explanation(release),
        _regions(release),
        _release(release),
    )
    return [text for parts in paragraphs if (text := sentences(*parts))]


def _all(names: Iterable[object], last: str = "and") -> str:
    """Unlike a finding, a method names every one."""
    *first, final = map(str, dict.fromkeys(names))
    return f"{', '.join(first)} {last} {final}" if first else final


def _values(rows: Sequence[Row], column: str) -> list[object]:
    return sorted({row[column] for row in rows if row.get(column) is not None})


def _networks(tables: Tables) -> Iterator[str]:
    for row in tables.rows("networks"):
        size = [f"{row[key]:,} {key}" for key in ("persons", "ties") if row[key] is not None]
        layers = [layer["layer"] for layer in tables.rows("layers", network=row["network"])]
        within = f", in the layers {named(layers)}" if len(layers) > 1 else ""
        if size:
            yield f'The network "{row["network"]}" has {_all(size)}{within}.'
    if tables.rows("networks"):
        yield "Ties are undirected and unweighted; a pair that is joined in several layers counts once."


def _embeddings(tables: Tables) -> Iterator[str]:
    embeddings = tables.rows("embeddings")
    for method, (name, phrases) in TRAINING.items():
        if rows := [row for row in embeddings if row["method"] == method]:
            settings = [
                (phrase.removesuffix("s") if values == [1] else phrase).format(_all(values, "or"))
                for key, phrase in phrases.items()
                if (values := _values(rows, key))
            ]
            grid = f", in {len(rows):,} combinations of network, layers and settings" * (len(rows) > 1)
            yield f"We embedded persons with {name} ({'; '.join(settings)}){grid}."
    if read := [row["embedding"] for row in embeddings if row["method"] not in TRAINING]:
        yield f"We used vectors that were computed elsewhere ({named(read)})."
    if embeddings:
        yield (
            f"{'Each' if len(embeddings) > 1 else 'The'} embedding was also transformed with DINE, an"
            " autoencoder that makes its dimensions overlap less."
        )


def _outcomes(release: Release) -> Iterator[str]:
    tables = release.tables
    for row in tables.rows("outcomes"):
        name = row["outcome"]
        kind = "a number" if row["kind"] == "number" else f'classes, with "{row["focus"]}" in focus'
        among = "" if row["persons"] is None else f" for {row['persons']:,} persons"
        metrics = {
            METRICS[verdict["metric"]] for verdict in tables.rows("verdicts", outcome=name, estimator=BEST)
        }
        scored = "".join(f", scored by {metric.replace('R2', 'R²')}" for metric in metrics)
        yield f"We predicted {name} ({kind}){among}{scored}."
        if covariates := release.setting(f"outcomes.{name}", "covariates"):
            yield f"The covariates were {_all(covariates.split(', '))}."


def _validation(release: Release) -> Iterator[str]:
    outcomes = release.tables.rows("outcomes")
    folds, inner, trials, estimators = (
        release.setting("prediction", key) for key in ("folds", "inner_folds", "trials", "estimators")
    )
    if not (outcomes and folds and inner and trials and estimators):
        return
    kinds = _all(("ridge" if row["kind"] == "number" else "L2-penalised logistic" for row in outcomes), "or")
    linear = f"linear models ({kinds} regression)"
    yield (
        f"We fitted {_all(ESTIMATORS.get(name, linear) for name in estimators.split(', '))} under nested"
        f" cross-validation with {folds} outer and {inner} inner folds, the same for every model of an"
        " outcome."
    )
    is_pruned = "xgb" in estimators and (release.setting("prediction", "prune") or "").lower() == "true"
    yield (
        f"In each outer fold we tuned the settings in {counted(int(trials), 'trial')} of Optuna's TPE search"
        f"{', stopping unpromising XGBoost trials early' * is_pruned}; filling of missing values and scaling"
        " were fitted on the training part alone."
    )
    ways: dict[str, list[str]] = {}
    for row in outcomes:
        way = (
            f"each fold held out whole regions ({row['region']})"
            if row["hold_out"] == "region"
            else "no known household was split between folds"
            if row["households"]
            else ""
        )
        ways.setdefault(way, []).append(row["outcome"])
    for way, names in ways.items():
        if way:
            yield f"For {_all(names)}, {way}."
    yield (
        "We compared models by their paired differences over the outer folds, with 95% t intervals under the"
        " correction of Nadeau and Bengio for overlapping training sets; within each outer fold, each side"
        " was represented by its model with the best inner score."
    )
    climbed = {row["adds"] for row in release.tables.rows("ladder")}
    if climbed:
        rungs = _all(words for rung, words in BASELINES.items() if rung in climbed)
        yield f"A ladder of baselines added, in turn, {rungs}; each rung was compared with the one before."
    if release.tables.rows("contrasts"):
        yield "Contrasts come from a Bayesian beta regression of the fold scores (Laplace approximation)."


def _explanation(release: Release) -> Iterator[str]:
    tables = release.tables
    if not tables.rows("importance"):
        return
    which = "the linear or XGBoost model with the best mean score"
    if tables.rows("selected"):
        which += ", among those on DINE dimensions"
        if len({row["layers"] for row in tables.rows("embeddings")}) > 1:
            which += " and, where there was one, on an embedding of all layers"
    if any(release.setting("explain", key) for key in ("embedding", "feature_set", "estimator")):
        which = "a model whose settings we had fixed in part or in whole"
    yield f"We explained {which}, by exact SHAP values after tuning and refitting it on all respondents."
    if selected := tables.rows("selected"):
        how = (
            "fixed one dimension beforehand"
            if selected[0]["pinned"]
            else "selected the dimension with the largest mean absolute SHAP value"
        )
        yield f"We {how}, and tested it against shuffled copies of the dimensions."
    if tables.rows("utility"):
        yield (
            "Its edge utility for a tie is the mean, over all dimensions, of the product of the two persons'"
            " values, less that mean without the dimension; a person's strength is its sum over their ties."
            " Both are signed so that positive goes with more of the outcome or its class in focus."
        )
    if repeated := {row["outcome"]: row for row in tables.rows("stability") if row["repeats"]}:
        seeds = _all((seeds_of([row], tables) for row in repeated.values()), "or")
        yield (
            f"We ran the steps from embedding to utility with {seeds}, and call a pattern"
            " stable if its sign agrees in all and its standardised mean exceeds the 95th percentile of the"
            " largest such mean under randomly drawn dimensions and directions."
        )
    if tables.rows("sensitivity"):
        yield "As a check of sensitivity we repeated the explanation with the second-best model."


def _regions(release: Release) -> Iterator[str]:
    tables = release.tables
    placed, compared = tables.rows("region_networks"), tables.rows("region_coverage", compared=True)
    if placed and compared:
        names = _all(row["network"] for row in placed)
        yield f"We analysed the ties of {names} between {len(compared):,} regions."
    if tables.rows("region_strength"):
        controls = release.setting("regions", "controls")
        yield (
            "Region strength is the sum, over a region's pairs with every region and with itself, of the mean"
            " edge utility of their ties. Correlations over regions are unweighted"
            + (f", and partial correlations hold {controls} fixed." if controls else ".")
        )
    if any(name in tables.names for name in ("connectivity", "heaviest_pairs", "similarity", "communities")):
        bins = _values(tables.rows("decay_bins"), "bin")
        yield (
            "We weighed each pair of regions by its number of ties (Count), by that number over the product"
            " of the two populations (SCI), and by SCI over its mean among the pairs in the same one of"
            f" {f'{len(bins)} ' if bins else ''}equal-count bins of distance (DSCI)."
        )
    if tables.rows("similarity"):
        yield "Networks were compared by Pearson's r of their log weights, on the pairs with ties in both."
    if tables.rows("decay"):
        nearest = float(release.setting("connectivity", "min_distance_km") or 0)
        yield (
            "The decay exponent is the least-squares slope of log mean SCI on log mean distance over the bins"
            f"{f' from {nearest:g} km' * bool(nearest)}."
        )
    if tables.rows("communities"):
        runs = release.setting("communities", "runs")
        yield (
            f"Communities are the consensus of {f'{int(runs):,} ' if runs else ''}runs of weighted Louvain at"
            " resolution 1, repeated on the graph of agreements until all runs agree"
            f"{', and partitions were compared by adjusted mutual information' * bool(tables.rows('ami'))}."
        )


def _release(release: Release) -> Iterator[str]:
    version, seed = release.setting("versions", "tiescope"), release.setting("study", "seed")
    yield f"The analysis ran in tiescope{f' {version}' * bool(version)}{f', with seed {seed}' * bool(seed)}."
    if rules := release.setting("export", "rules"):
        fewest = release.setting("export", "min_persons")
        such_as = f", such as those on fewer than {fewest} persons," if fewest else ""
        yield f'Cells that did not pass the disclosure rules "{rules}"{such_as} are hidden.'
    yield _rounding(release)
    yield from notes_on(release.tables, *RECOMPUTED)
