"""Releases of random populations, judged from the raw files alone. Nothing here comes from the export code.

A cell is a set of persons or of ties. Each released number is a weighted sum over those, so a hidden cell
can be solved exactly if its own weights are a linear combination of the released ones.
"""

import json
import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pytest
from hamlets import LAYERS, RARE_FAITH, RARE_TIE, key, read_rows, released, write_hamlets
from town import everything_under


@dataclass(frozen=True)
class Limits:
    fewest: int
    share: float
    base: int = 1
    of_two: bool = False


LIMITS = {
    "cbs": Limits(10, 0.9),
    "denmark": Limits(3, 0.9),
    "opensafely": Limits(8, 1, base=5),
    "acro": Limits(10, 1, of_two=True),
}


class Population:
    def __init__(self, folder):
        self.folder = folder
        self.persons = {row["id"]: row for row in read_rows(folder / "persons.csv")}
        self.relations = defaultdict(set)
        for row in read_rows(folder / "ties.csv"):
            self.relations[tuple(sorted((row["source"], row["target"])))].add(row["relation"])
        self.ties = sorted(self.relations)
        self.degree = Counter(person for tie in self.ties for person in tie)
        names = {name for own in self.relations.values() for name in own}
        self.layers = LAYERS | {name: [name] for name in names - {r for rs in LAYERS.values() for r in rs}}
        self.layers["combined"] = names
        self.regions = {row["id"]: row for row in read_rows(folder / "regions.csv")}

    def with_any(self, relations):
        return [tie for tie in self.ties if self.relations[tie] & set(relations)]

    def by_pair(self, layer):
        pairs = defaultdict(list)
        for tie in self.with_any(self.layers[layer]):
            pairs[tuple(sorted(self.persons[person]["region"] for person in tie))].append(tie)
        return pairs

    def smaller_side(self, ties):
        return min(Counter(self.persons[person]["region"] for person in ends(ties)).values())

    def bin_of_pairs(self, bins=3):
        def km(pair):
            a, b = (self.regions[code] for code in pair)
            return np.hypot(float(a["x"]) - float(b["x"]), float(a["y"]) - float(b["y"]))

        ranked = sorted(combinations(sorted(self.regions), 2), key=km)
        return {pair: rank * bins // len(ranked) for rank, pair in enumerate(ranked)}

    def utility(self, dimension):
        results = (self.folder / "study.tiescope" / "results").glob("*/result.json")
        [dine] = [path for path in results if json.loads(path.read_text())["task"] == "disentangle"]
        h = dict(zip(sorted(self.degree), np.load(dine.with_name("vectors.npy")).astype(float), strict=True))
        products = {(a, b): h[a] * h[b] for a, b in self.ties}
        return {tie: own.mean() - np.delete(own, dimension).mean() for tie, own in products.items()}


def ends(ties):
    return {person for tie in ties for person in tie}


def grouped(persons, level_of):
    groups = defaultdict(list)
    for person in persons:
        groups[level_of(person)].append(person)
    return groups


class Sums:
    """The weights of what is shown and of what is not, over persons or over ties."""

    def __init__(self, units):
        self.place = {unit: at for at, unit in enumerate(units)}
        self.shown, self.hidden = [], {}

    def add(self, name, units, is_shown, weights=1):
        row = np.zeros(len(self.place))
        np.add.at(row, [self.place[unit] for unit in units], weights)
        if is_shown:
            self.shown.append(row)
        elif row.any():
            self.hidden[name] = row

    def solvable(self):
        shown = np.array(self.shown).T
        hidden = np.array(list(self.hidden.values())).T
        left = hidden - shown @ np.linalg.lstsq(shown, hidden)[0]
        return [name for name, rest in zip(self.hidden, left.T, strict=True) if np.abs(rest).max() < 1e-8]


class Audit:
    def __init__(self, population, request, limits):
        self.population, self.request, self.limits = population, request, limits
        self.persons, self.ties = Sums(population.persons), Sums(population.ties)
        self.untied = [person for person in population.persons if not population.degree[person]]
        self.utilities = Sums([*population.ties, *self.untied])  # nobody outside knows whose strength is 0

    def rows(self, table, *by):
        return defaultdict(
            dict, {tuple(row[name] for name in by): row for row in released(self.request, table)}
        )

    def is_spread(self, contributions, total):
        first, second, *_ = [*sorted(contributions, reverse=True), 0, 0]
        if self.limits.of_two:
            return total == 0 or (first + second < 0.9 * total and total - first - second >= 0.1 * first)
        return first <= total / 2 + 1e-12

    def ties_pass(self, ties, values=None):
        own = Counter()
        for tie in ties:
            own.update(dict.fromkeys(tie, abs(values[tie]) if values else 1))
        return len(own) >= self.limits.fewest and self.is_spread(own.values(), own.total() / 2)

    def check_count(self, text, true):
        assert float(text) == self.limits.base * int(true / self.limits.base + 0.5)

    def count_of_persons(self, name, text, persons, group=None):
        if text is not None:
            self.check_count(text, len(persons))
            assert len(persons) >= self.limits.fewest or (not persons and self.limits.base > 1), name
            assert group is None or len(persons) < self.limits.share * len(group), name
        self.persons.add(name, persons, text is not None)

    def partition(self, name, groups, text_of):
        everyone = [person for group in groups.values() for person in group]
        for level, group in groups.items():
            self.count_of_persons((name, level), text_of(level), group, everyone)
        hidden = sum(len(group) for level, group in groups.items() if text_of(level) is None)
        assert not 0 < hidden < self.limits.fewest, name

    def count_of_ties(self, name, text, ties):
        if text is not None:
            self.check_count(text, len(ties))
            assert self.ties_pass(ties), name
        self.ties.add(name, ties, text is not None)

    def mean_of_ties(self, name, text, ties, utility, tolerance=1e-7):
        if text is not None:
            assert float(text) == pytest.approx(np.mean([utility[tie] for tie in ties]), abs=tolerance), name
            assert self.ties_pass(ties, utility), name
        self.utilities.add(name, ties, text is not None)

    def network(self):
        people, degree = self.population, self.population.degree
        [row] = released(self.request, "networks")
        self.count_of_persons("everyone", row["persons"], list(people.persons))
        self.count_of_persons("isolated", row["isolated"], [p for p in people.persons if not degree[p]])
        self.count_of_ties("all", row["ties"], people.ties)
        layers, relations = self.rows("layers", "layer"), self.rows("relations", "relation")
        for layer, members in people.layers.items():
            if layer != "combined":
                self.count_of_ties(layer, layers[layer,].get("ties"), people.with_any(members))
        for name in people.layers["combined"]:
            self.count_of_ties((name,), relations[name,].get("ties"), people.with_any([name]))
        rest = set(people.persons)
        for row in released(self.request, "degrees"):
            inside = [p for p in rest if int(row["lowest"]) <= degree[p] <= float(row["highest"] or "inf")]
            self.count_of_persons(("degree", row["lowest"]), row["persons"], inside, people.persons)
            rest -= set(inside)
        assert not 0 < len(rest) < self.limits.fewest

    def pairs(self):
        people, rows = self.population, self.rows("connectivity", "layer", "source", "target")
        bin_of, seen, between = people.bin_of_pairs(), 0, []
        bins = self.rows("decay_bins", "bin")
        for layer in people.layers:
            in_bin, totalled = defaultdict(list), set()
            for pair, ties in people.by_pair(layer).items():
                if pair[0] != pair[1]:
                    row = rows[layer, *pair]
                    self.count_of_ties((layer, pair), row.get("count"), ties)
                    assert not row or people.smaller_side(ties) >= self.limits.fewest
                    in_bin[bin_of[pair]] += ties
                    seen += bool(row)
                    totalled |= {bin_of[pair]} if row.get("dsci") else set()
            for number, ties in in_bin.items():
                if number in totalled or (layer == "combined" and bins[str(number),]["sci"]):
                    assert self.ties_pass(ties)
                    self.ties.add((layer, number), ties, True)
                between += ties * (layer == "combined")
        assert seen == len(released(self.request, "connectivity")) > 0
        if text := released(self.request, "region_networks")[0]["between_regions"]:
            self.count_of_ties("between", text, between)
        for row in released(self.request, "heaviest_pairs"):
            assert float(row["weight"]) == float(
                rows["combined", row["source"], row["target"]][row["weighting"]]
            )
        shown = {code for (layer, *pair), row in rows.items() if row and layer == "combined" for code in pair}
        assert {row["region"] for row in released(self.request, "communities") if row["community"]} <= shown

    def respondents(self):
        people, degree = self.population, self.population.degree
        asked = {
            row["id"]: people.persons[row["id"]] | row for row in read_rows(people.folder / "survey.csv")
        }
        self.count_of_persons("asked", released(self.request, "outcomes")[0]["persons"], list(asked))
        tied = [person for person in asked if degree[person]]
        self.count_of_persons("tied", released(self.request, "coverage")[0]["with_ties"], tied)
        self.count_of_persons("embedded", released(self.request, "embeddings")[0]["persons"], list(degree))
        classes, levels = self.rows("classes", "class"), self.rows("sample_levels", "variable", "level")
        self.partition(
            "vote", grouped(asked, lambda p: asked[p]["vote"]), lambda c: classes[c,].get("persons")
        )
        faiths = grouped(asked, lambda p: asked[p]["faith"])
        self.partition("faith asked", faiths, lambda level: levels["faith", written(level)].get("persons"))
        for row in released(self.request, "covariates"):
            known = [person for person in asked if asked[person][row["covariate"]]]
            self.count_of_persons((row["covariate"], "known"), row["persons"], known)
            self.count_of_persons((row["covariate"], "missing"), row["missing"], set(asked) - set(known))
        for row in released(self.request, "shap_deciles"):
            assert int(row["persons"]) >= self.limits.fewest
            if row["mean_value"] and (row["one_hot"] == "true" or row["feature"] == "smokes"):
                share = float(row["mean_value"])
                assert (
                    self.limits.base > 1
                    or min(share, 1 - share) * int(row["persons"]) > self.limits.fewest - 0.1
                )

    def explanation(self):
        people, dimension = self.population, int(released(self.request, "selected")[0]["dimension"])
        utility, rows = people.utility(dimension), self.rows("utility", "relation")
        tenths = self.rows("utility_deciles", "relation", "decile")
        for name in people.layers["combined"]:
            ties = sorted(people.with_any([name]), key=utility.get)
            self.mean_of_ties(name, rows[name,].get("mean"), ties, utility)
            for tenth, own in grouped(ties, lambda tie, ties=ties: ties.index(tie) * 10 // len(ties)).items():
                self.mean_of_ties((name, tenth), tenths[name, str(tenth)].get("mean"), own, utility, 2e-3)
        self._strength(utility)
        self._differences(utility)
        self._map(utility)

    def _strength(self, utility):
        people, rows, strength = self.population, self.rows("strength", "attribute", "level"), Counter()
        for tie, value in utility.items():
            strength.update(dict.fromkeys(tie, value))
        for attribute in ("faith", "children"):
            groups = grouped(
                people.persons, lambda p, name=attribute: written(people.persons[p][name]) or "(unknown)"
            )
            self.partition(attribute, groups, lambda level, name=attribute: rows[name, level].get("persons"))
            for level, group in groups.items():
                if (mean := rows[attribute, level].get("mean")) is not None:
                    values = np.array([strength[person] for person in group])
                    assert float(mean) == pytest.approx(values.mean(), abs=1e-6)
                    assert len(group) >= self.limits.fewest
                    assert self.is_spread(np.abs(values), np.abs(values).sum())
                own = [tie for tie in people.ties for person in tie if person in group]
                self.utilities.add(
                    (attribute, level), [*own, *set(group) & set(self.untied)], mean is not None
                )

    def _differences(self, utility):
        people, rows = self.population, self.rows("utility_by_difference", "attribute", "bin")
        counts = sorted({int(people.persons[person]["children"]) for person in people.degree})

        def apart(tie):
            first, second = (counts.index(int(people.persons[person]["children"])) for person in tie)
            return str(abs(first - second))

        for number, ties in grouped(people.ties, apart).items():
            self.count_of_ties(("apart", number), rows["children", number].get("ties"), ties)
            self.mean_of_ties(("apart", number), rows["children", number].get("mean"), ties, utility)

    def _map(self, utility):
        people, pairs = self.population, self.population.by_pair("combined")
        extremes = self.rows("region_pair_extremes", "source", "target")
        for pair, ties in pairs.items():
            passes = people.smaller_side(ties) >= self.limits.fewest and self.ties_pass(ties, utility)
            if extremes[pair] or not passes:
                assert passes or not extremes[pair]
                self.mean_of_ties(pair, extremes[pair].get("utility"), ties, utility)
        for row in released(self.request, "region_strength"):
            weights = {
                tie: 1 / len(ties) for pair, ties in pairs.items() if row["region"] in pair for tie in ties
            }
            if row["q"] is not None:
                terms = {tie: weight * utility[tie] for tie, weight in weights.items()}
                assert float(row["q"]) == pytest.approx(sum(terms.values()), abs=1e-7)
                assert self.ties_pass(weights, terms)
                assert (
                    sum(people.persons[p]["region"] == row["region"] for p in ends(weights))
                    >= self.limits.fewest
                )
            self.utilities.add(row["region"], weights, row["q"] is not None, list(weights.values()))


def written(label):
    return f"'{label}" if label.startswith("=") else label or None


def audits(cli, study):
    assert cli("run", study).status == 0
    population = Population(study.parent)
    for name, limits in LIMITS.items():
        request = study.parent / name
        assert (ended := cli("export", study, "-o", request, "--rules", name)).status == 0, ended.err
        shutil.rmtree(study.parent / "study.tiescope" / "exports")
        text = everything_under(request / "release")
        assert not any(secret.encode() in text for secret in (RARE_FAITH, RARE_TIE, key(0), key(100)))
        yield Audit(population, request, limits)


@pytest.mark.parametrize("seed", range(2))
def test_no_count_of_a_network_or_of_its_regions_breaks_a_rule_or_can_be_solved(cli, tmp_path, seed):
    for audit in audits(cli, write_hamlets(tmp_path, seed, outcome=False)):
        audit.network()
        audit.pairs()
        assert audit.ties.solvable() == []


@pytest.mark.parametrize("seed", [10, 13])
def test_no_cell_of_a_whole_study_breaks_a_rule_or_can_be_solved(cli, tmp_path, seed):
    for audit in audits(cli, write_hamlets(tmp_path, seed)):
        audit.network()
        audit.pairs()
        audit.respondents()
        audit.explanation()
        for sums in (audit.persons, audit.ties, audit.utilities):
            assert sums.solvable() == []
            assert len(sums.shown) > 10


def test_two_requests_together_tell_no_more_than_each(cli, tmp_path):
    study = write_hamlets(tmp_path, 20, outcome=False)
    before = Population(tmp_path)
    for name in ("first", "second"):
        assert cli("run", study).status == 0
        assert cli("export", study, "-o", tmp_path / name).status == 0
        for path in (tmp_path / "persons.csv", tmp_path / "ties.csv"):
            path.write_text(
                "".join(line for line in path.read_text().splitlines(True) if key(50) not in line)
            )
    first, second = (
        Audit(people, tmp_path / name, LIMITS["cbs"])
        for people, name in ((before, "first"), (Population(tmp_path), "second"))
    )
    second.persons, second.ties = Sums(before.persons), Sums(before.ties)
    for audit in (first, second):
        audit.network()
        audit.pairs()
    assert released(tmp_path / "second", "networks")[0]["persons"] is None
    for old, new in ((first.persons, second.persons), (first.ties, second.ties)):
        for a, b in ((a, b) for a in old.shown for b in new.shown if 0 < np.abs(a - b).sum() < 5):
            pytest.fail(f"cells of {a.sum()} and of {b.sum()} were both released")
    first.ties.shown += second.ties.shown
    assert first.ties.solvable() == []
