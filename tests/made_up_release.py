"""A release with every table that the report draws, made up without running a study."""

from itertools import combinations, product

import numpy as np
import polars as pl

from engine.disclosure.rules import Rules
from sessions.exports.release import as_files, type_name

SECOND = "vote (second best)"
WEIGHTINGS, NETWORKS, SIDE = ("count", "sci", "dsci"), ("register", "online"), 4
REGIONS = [f"R{number}" for number in range(SIDE * SIDE)]
SETTINGS = {
    "study": {"seed": "7"},
    "outcomes.vote": {"covariates": "age, gender"},
    "prediction": {
        "estimators": "linear, xgb",
        "trials": "37",
        "folds": "5",
        "inner_folds": "3",
        "prune": "true",
    },
    "explain": {"repeats": "5"},
    "communities": {"runs": "1000"},
    "export": {"rules": "cbs"},
    "versions": {"tiescope": "0.1.0"},
}


def made_up(relations=("chess", "rowing", "street"), embeddings=2, metric="macro_auc", label="age"):
    """The selected dimension has the direction -1, and its stored utility rises with the relations' order."""
    random = np.random.default_rng(0)
    tables = _prediction(random, embeddings, metric, label) | _explanation(random, relations, metric, label)
    tables |= _sample(metric, label) | _places(random, label)
    tables["networks"] = [
        {"network": "register", "persons": 9000, "isolated": 40, "ties": 80_000, "unlisted": 0}
    ]
    tables["study"] = [
        {"section": section, "key": key, "value": value}
        for section, keys in SETTINGS.items()
        for key, value in keys.items()
    ]
    frames = {name: pl.DataFrame(rows, infer_schema_length=None) for name, rows in tables.items()}
    return {name: rows.cast({pl.Null: pl.String}) for name, rows in frames.items()}


def hide(frames, name, where, *columns):
    hidden = frames[name].with_columns(pl.when(~where).then(pl.col(column)) for column in columns)
    return frames | {name: hidden}


def write_release(frames, folder, file_type="csv"):
    described = [
        (name, column, type_name(kind), "")
        for name, rows in frames.items()
        for column, kind in rows.schema.items()
    ]
    columns = pl.DataFrame(described, ["table", "column", "type", "meaning"], orient="row")
    folder.mkdir(parents=True)
    for name, rows in (frames | {"columns": columns}).items():
        for file, text in as_files(name, rows, Rules(file_type=file_type)).items():
            (folder / file).write_bytes(text)
    return folder


def _paired(difference, name="difference"):
    verdict = "better" if difference > 0.02 else "worse" if difference < -0.02 else "no clear difference"
    return {name: difference, "lower": difference - 0.02, "upper": difference + 0.02, "verdict": verdict}


def _model(feature_set, embedding="E0", dine=True, estimator="xgb", outcome="vote"):
    source = (
        {"embedding": embedding, "dine": dine}
        if "embeddings" in feature_set
        else {"embedding": None, "dine": None}
    )
    return {"outcome": outcome, **source, "feature_set": feature_set, "estimator": estimator}


def _prediction(random, embeddings, metric, label):
    of, chance = {"outcome": "vote", "metric": metric}, 0 if metric == "r2" else 0.5
    sets = {"covariates": 0.2, "embeddings": 0.12, "embeddings_covariates": 0.24}
    names = [f"E{number}" for number in range(embeddings)]
    cells = product(sets, names, (False, True), ("linear", "xgb"))
    models = [dict(model) for model in dict.fromkeys(tuple(_model(*cell).items()) for cell in cells)]
    compared = [
        ("embeddings", "chance", 0.12),
        ("covariates", "chance", 0.2),
        ("embeddings_covariates", "covariates", 0.04),
    ]
    levels = [
        ("estimator", "xgb", "linear", 0.03),
        ("dine", "1", "0", -0.001),
        ("window_size", "8", "2", -0.03),
    ]
    gains = {"covariates": 0.2, "region": 0.05, "degree": -0.004, "neighbours": 0.01, "embeddings": 0.03}
    scores = np.linspace(chance, chance + 0.3, 20)
    return {
        "embeddings": [
            {
                "embedding": name,
                "network": "register",
                "layers": "all",
                "method": "deepwalk",
                "dimension": 32 << at % 3,
            }
            | {"num_walks": 100, "walk_length": 20, "window_size": 5, "epochs": 2}
            for at, name in enumerate(names)
        ],
        "leaderboard": [
            model | of | {"score": chance + sets[model["feature_set"]] + random.normal(0, 0.01)}
            for model in models
        ],
        "hyperparameters": [
            model
            | {
                "parameter": "C",
                "scale": "log",
                "searched_from": 0.001,
                "searched_to": 100.0,
                "fold": fold,
                "value": 0.1 + fold,
            }
            for model, fold in product(models, range(5))
        ],
        "verdicts": [
            of
            | {
                "estimator": "best",
                "a": a,
                "b": b,
                "score_a": chance + sets[a],
                "score_b": chance + sets[a] - gain,
            }
            | _paired(gain)
            for a, b, gain in compared
        ],
        "score_summary": [
            of | {"subset": subset, "feature_set": name, "scores": 40} | _paired(chance + gain, "mean")
            for subset, (name, gain) in product(("all", "best_subset"), sets.items())
        ],
        "ladder": [
            of
            | {
                "rung": at,
                "adds": adds,
                "score": chance + sum([*gains.values()][: at + 1]),
                "credited": gain > 0.02,
            }
            | _paired(gain, "gain")
            for at, (adds, gain) in enumerate(gains.items())
        ],
        "layer_ranking": [
            of
            | {"network": "register", "design": design, "layers": layer, "rank": rank, "score": chance + 0.1}
            | _paired(0.07 - 0.06 * (rank - 1))
            for design, (rank, layer) in product(("alone", "left out"), enumerate((label, "work"), 1))
        ],
        "factor_verdicts": [
            of | {"factor": f, "level_1": a, "level_2": b} | _paired(gain) for f, a, b, gain in levels
        ],
        "contrasts": [
            of
            | {"factor": f, "level_1": a, "level_2": b, "excludes_zero": abs(gain) > 0.02}
            | _paired(gain, "estimate")
            for f, a, b, gain in levels
        ],
        "predictive_check": [
            {
                "outcome": "vote",
                "draw": draw,
                "score": score,
                "density": 3 + random.random(),
                "cumulative": at / 19,
            }
            for draw, (at, score) in product((None, 0, 1), enumerate(scores))
        ],
    }


def _explanation(random, relations, metric, label):
    runs, focus = ("vote", SECOND), None if metric == "r2" else "yes"
    chosen = [_model("embeddings_covariates", outcome=run) | {"class": focus} for run in runs]
    features = list(
        product(
            [_model("covariates") | {"class": focus}, *chosen],
            enumerate(("dimension 3", label, "gender=f"), 1),
        )
    )
    ofs = [{"outcome": run, "embedding": "E0", "dimension": 3} for run in runs]
    named = [
        {"layer": f"layer {at // 11}", "relation": str(100 + at), "label": name}
        for at, name in enumerate(relations)
    ]
    levels = [("gender", "f"), ("gender", "m"), ("education", label)]
    patterns = [("relation", row["relation"], row["label"], 0.001) for row in named]
    patterns += [(attribute, level, level, 1) for attribute, level in levels]
    return {
        "explained": [model | {"score": 0.74, "cells": 4, "knn_scored_higher": False} for model in chosen],
        "selected": [
            model | {"dimension": 3, "direction": -1, "outranks_shuffled": True, "pinned": False}
            for model in chosen
        ],
        "importance": [
            model | {"feature": name, "importance": 0.3 / rank, "direction": -1}
            for model, (rank, name) in features
        ],
        "shap_deciles": [
            model
            | {
                "feature": name,
                "decile": tenth,
                "mean_shap": (tenth - 4.5) * 0.12 / rank,
                "mean_value": 0.9 - tenth / 10,
                "one_hot": "=" in name,
            }
            for (model, (rank, name)), tenth in product(features, range(10))
        ],
        "example_tie": [
            {"dimension": at, "first": a, "second": b, "product": a * b, "utility": a * b - 0.4}
            for at, (a, b) in enumerate([(0.9, 0.8), (0.1, 0.8)])
        ],
        "relations": [{"network": "register", **row, "ties": 1000 * at} for at, row in enumerate(named, 1)],
        "utility": [
            of | row | {"ties": 1000 * at, "mean": 0.001 * at, "sd": 0.004}
            for of, (at, row) in product(ofs, enumerate(named, 1))
        ],
        "strength": [
            of | {"attribute": attribute, "level": level, "persons": 900, "mean": random.normal(), "sd": 1.5}
            for of, (attribute, level) in product(ofs, levels)
        ],
        "strength_correlations": [of | {"attribute": label, "persons": 9000, "r": 0.17} for of in ofs],
        "utility_by_difference": [
            of
            | {
                "attribute": attribute,
                "kind": kind,
                "bin": at,
                "difference": 2.5 * at,
                "ties": 800,
                "mean": 0.001 * at,
                "sd": 0.003,
            }
            for of, (attribute, kind), at in product(ofs, [(label, "number"), ("gender", "level")], range(2))
        ],
        "utility_by_difference_deciles": [
            of
            | {
                "attribute": "gender",
                "bin": at,
                "decile": tenth,
                "ties": 80,
                "mean": 0.001 * (at + tenth - 4.5),
            }
            for of, at, tenth in product(ofs, range(2), range(10))
        ],
        "stability": [
            {
                "outcome": "vote",
                "kind": kind,
                "name": name,
                "label": text,
                "mean": -unit,
                "lowest": -2.0 * unit,
                "highest": -0.5 * unit,
            }
            | {"stable": at == 0, "size": 2.0 if at == 0 else 0.7, "threshold": 1.2, "repeats": 5}
            for at, (kind, name, text, unit) in enumerate(patterns)
        ],
        "stability_dimensions": [
            {"outcome": "vote", "seed": 7, "dimension": 3, "direction": -1, "best_match": 3, "r": 1.0}
        ],
        "sensitivity": [{"outcome": "vote", "pattern": "relations", "items": 3, "rank_correlation": 0.8}],
    }


def _sample(metric, label):
    of, kind = (
        {"outcome": "vote"},
        {"kind": "number", "focus": None} if metric == "r2" else {"kind": "class", "focus": "yes"},
    )
    return {
        "outcomes": [
            of
            | kind
            | {
                "column": "vote",
                "persons": 3000,
                "households": 2000,
                "without_household": 0,
                "region": "town",
                "hold_out": "household",
            }
        ],
        "linkage": [
            of | {"stage": "in the survey", "persons": 3400},
            of | {"stage": "with an outcome", "persons": 3000},
        ],
        "coverage": [of | {"network": "register", "with_ties": 2950}],
        "embedding_coverage": [of | {"embedding": name, "with_vector": 2950} for name in ("E0", "E1")],
        "sample_numbers": [
            of | {"variable": label, "persons": 2980, "missing": 20, "mean": 48.2, "sd": 17.5}
        ],
        "sample_levels": [
            of | {"variable": "gender", "level": level, "persons": 1000, "share": 1 / 3}
            for level in ("f", label, None)
        ],
        "associations": [
            of | {"a": a, "b": b, "value": -0.3}
            for a, b in combinations(("vote (outcome)", label, "gender"), 2)
        ],
    }


def _places(random, label):
    places = {region: (at % SIDE, at // SIDE) for at, region in enumerate(REGIONS)}
    corners, of = (
        [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)],
        {"network": "register", "outcome": "vote", "dimension": 3},
    )
    pair, pairs = {"a": "register", "b": "online"}, list(combinations(REGIONS, 2))[::17]
    partitions = [*product(NETWORKS, WEIGHTINGS), ("province", None)]
    return {
        "regions": [
            {
                "region": region,
                "name": f"{label} {region}",
                "parent": f"P{x // 2}",
                "x": 5000.0 * x,
                "y": 5000.0 * y,
                "in_degrees": False,
            }
            | {"outcome_value": random.random(), "outcome_column": "share", "parent_column": "province"}
            for region, (x, y) in places.items()
        ],
        "region_shapes": [
            {"region": region, "ring": ring, "x": 1000.0 * (x + right), "y": 1000.0 * (y + up)}
            for (ring, (region, (x, y))), (right, up) in product(enumerate(places.items()), corners)
        ],
        "region_networks": [
            {"network": name, "layers": "all", "layers_left_out": 0, "combined": "union"} for name in NETWORKS
        ],
        "region_coverage": [
            {"region": region, "name": region, "compared": region != "R0"} for region in REGIONS
        ],
        "region_strength": [
            of | {"region": region, "name": region, "q": 0.01 * at, "reason": None}
            for at, region in enumerate(REGIONS)
        ],
        "region_correlations": [
            about
            | {
                "variable": variable,
                "r": r,
                "regions": 16,
                "partial_r": r / 4,
                "partial_regions": 16,
                "controls": "wealth",
                "reason": None,
            }
            for about in (of | {"target": "q"}, dict.fromkeys(of) | {"target": "share"})
            for variable, r in ((label, 0.6), ("density", -0.3))
        ],
        "region_pair_extremes": [
            of | {"side": side, "source": a, "target": b, "utility": utility}
            for side, a, b, utility in (
                ("top", "R1", "R1", 0.02),
                ("top", "R1", "R14", 0.01),
                ("bottom", "R3", "R8", -0.01),
            )
        ],
        "heaviest_pairs": [
            {
                "network": name,
                "weighting": "count",
                "rank": rank,
                "source": a,
                "target": b,
                "weight": 900.0 / rank,
            }
            for name, (rank, (a, b)) in product(NETWORKS, enumerate(pairs, 1))
        ],
        "similarity": [
            pair
            | {"layer": layer, "weighting": weighting, "pairs": 100, "r": random.random(), "reason": None}
            for layer, weighting in product(("combined", label), WEIGHTINGS)
        ],
        "similarity_scatter": [
            pair | {"weighting": weighting, "weight_a": 2.0**at, "weight_b": 3.0**at, "pairs": at}
            for weighting, at in product(WEIGHTINGS, range(1, 6))
        ],
        "similarity_by_distance": [
            pair | {"range": 0, "from_km": 5.0, "to_km": 12.0, "pairs": 60, "r": 0.4, "reason": None}
        ],
        "decay": [
            {
                "network": name,
                "exponent": -1.0 - at,
                "exponent_at_most": -0.9 - at,
                "bins": 12,
                "reason": None,
            }
            for at, name in enumerate(NETWORKS)
        ],
        "decay_bins": [
            {"network": name, "bin": km, "distance_km": 5.0 + km, "sci": 1e-4 * (5.0 + km) ** (-1 - at)}
            for (at, name), km in product(enumerate(NETWORKS), range(12))
        ],
        "communities": [
            {
                "network": name,
                "weighting": "dsci",
                "region": region,
                "community": y // 2,
                "agreement": 1 - x / 10,
            }
            for name, (region, (x, y)) in product(NETWORKS, places.items())
        ],
        "consensus": [
            {
                "network": name,
                "weighting": "dsci",
                "communities": 2,
                "regions": 16,
                "modularity": 0.4,
                "runs": 1000,
                "rounds": 2,
                "settled": True,
            }
            for name in NETWORKS
        ],
        "ami": [
            {
                "weighting": first if second in (first, None) else f"{first} vs {second}",
                "a": a,
                "b": b,
                "ami": random.random(),
            }
            | {"regions": 16, "reason": None, "weighting_a": first, "weighting_b": second}
            for (a, first), (b, second) in combinations(partitions, 2)
        ],
    }
