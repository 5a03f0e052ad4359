"""DeepWalk's micro-F1 beside gensim's, as a mean over seeds."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from benchmarks import networks
from benchmarks.deepwalk import with_gensim
from benchmarks.measuring import Options, Row, no_worse
from engine.arrays import Flags, Vectors
from engine.embedding.deepwalk import deepwalk
from engine.embedding.settings import DeepWalk

_SPLITS = 3


def run(options: Options) -> Iterator[Row]:
    for name, walks in product(networks.LABELLED, (10, 40, 200)):
        graph, truth = networks.labelled(options.data / name)
        settings = DeepWalk(num_walks=walks, epochs=1)
        ours, peer = [], []
        # With 10 walks, scores differ by nearly the margin from seed to seed, and runs are short.
        for seed in range(options.seeds * (3 if walks == 10 else 1)):
            ours.append(
                micro_f1(deepwalk(graph.indptr, graph.indices, settings, seed=seed, jobs=options.jobs), truth)
            )
            peer.append(micro_f1(with_gensim(graph, settings, seed=seed, jobs=options.jobs), truth))
        yield no_worse(f"{name}, {walks} walks", float(np.mean(ours)), float(np.mean(peer)), margin=0.01)


def micro_f1(vectors: Vectors, truth: Flags) -> float:
    """Label half of the persons, fit each label against the rest, and give one with k labels the top k."""
    scores = []
    for split in range(_SPLITS):
        known, unknown = np.array_split(np.random.default_rng(split).permutation(len(truth)), 2)
        seen = truth[known].any(axis=0)
        model = OneVsRestClassifier(LogisticRegression(solver="liblinear")).fit(
            vectors[known], truth[known][:, seen]
        )
        rank = (-model.decision_function(vectors[unknown])).argsort(axis=1).argsort(axis=1)
        chosen = rank < truth[unknown].sum(axis=1, keepdims=True)
        scores.append((chosen & truth[unknown][:, seen]).sum() / truth[unknown].sum())
    return float(np.mean(scores))
