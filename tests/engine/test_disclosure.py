from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from engine.bins import equal_count_bins
from engine.disclosure import pairs
from engine.disclosure import ties as streamed
from engine.disclosure.decision import as_cells, decide
from engine.disclosure.differencing import EARLIER
from engine.disclosure.rules import RULE_SETS
from engine.disclosure.secondary import solvable
from engine.disclosure.tally import Tally, as_tie_counts, marks_of, tally_everyone, tally_persons, with_values
from engine.disclosure.variables import tally_associations
from engine.explanation.differences import utility_by_difference
from engine.network.store import NO_SET, NetworkWriter

CBS, ACRO = RULE_SETS["cbs"], RULE_SETS["acro"]
MARKS = marks_of(pl.Series([f"p{number}" for number in range(3000)]))


def rules_of(cells, rules=CBS, **more):
    return decide(cells, rules, **more)["rule"].to_list()


def partition(sizes, **columns):
    keys = [f"part {number}" for number in range(len(sizes))]
    cells = pl.DataFrame({"key": [*keys, "all"], "persons": [*sizes, sum(sizes)], **columns})
    return cells, pl.DataFrame({"sum": "all", "whole": "all", "part": keys})


def version(persons):
    return tally_everyone(MARKS[list(persons)]).with_columns(statistic=pl.lit("persons"))


def as_earlier(cells, covers=False):
    return as_cells(cells).with_columns(covers=covers, request=pl.lit("request 0007")).select(*EARLIER)


def test_a_small_group_takes_the_next_smallest_with_it():
    cells, sums = partition([4, 31, 65])
    assert rules_of(cells, sums=sums) == ["count", "secondary", None, None]
    assert rules_of(cells, RULE_SETS["denmark"], sums=sums) == [None] * 4


def test_two_hidden_groups_must_hold_enough_persons_together():
    cells, sums = partition([2, 3, 40, 30])
    assert rules_of(cells, sums=sums) == ["count", "count", None, "secondary", None]
    cells, sums = partition([5, 6, 40, 30])
    assert rules_of(cells, sums=sums) == ["count", "count", None, None, None]


@pytest.mark.parametrize("sign", [1, -1])
def test_dominance_is_of_absolute_values(sign):
    cell = tally_everyone(MARKS[:12], sign * np.array([-30.0] + [1] * 11))
    assert cell["largest"].item() / cell["total"].item() == pytest.approx(30 / 41)
    assert rules_of(cell) == ["dominance"]


@pytest.mark.parametrize(
    ("values", "by_cbs", "by_acro"),
    [
        ([11] + [1] * 11, None, None),
        ([12] + [1] * 11, "dominance", None),
        ([45, 45] + [1] * 10, None, "dominance"),
        ([44, 44] + [1] * 10, None, None),
        ([0] * 12, None, None),
    ],
)
def test_dominance_at_its_limits(values, by_cbs, by_acro):
    cell = tally_everyone(MARKS[:12], np.array(values, float))
    assert (rules_of(cell), rules_of(cell, ACRO)) == ([by_cbs], [by_acro])


def test_hidden_groups_together_must_not_be_dominated():
    values = np.r_[300, np.ones(11), np.ones(20), np.full(30, 20), np.full(40, 20)]
    groups = np.repeat(range(4), [12, 20, 30, 40])
    tally = pl.concat([tally_persons(MARKS, groups, 4, values), tally_everyone(MARKS[:102], values)])
    cells, sums = partition([12, 20, 30, 40])
    assert rules_of(tally.with_columns(cells["key"]), sums=sums) == [
        "dominance",
        *["secondary"] * 2,
        None,
        None,
    ]


@given(st.integers(0, 2**32 - 1))
def test_no_hidden_cell_of_a_table_with_margins_can_be_solved(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(2, 7, 2)
    table = np.where(
        rng.random((height, width)) < 0.3,
        rng.integers(1, 10, (height, width)),
        10 + rng.integers(50, size=(height, width)),
    )
    weights = {
        f"{i} {j}": np.outer(np.eye(height)[i], np.eye(width)[j]) for i in range(height) for j in range(width)
    }
    margins = {f"row {i}": [f"{i} {j}" for j in range(width)] for i in range(height)}
    margins |= {f"column {j}": [f"{i} {j}" for i in range(height)] for j in range(width)}
    weights |= {name: sum(weights[part] for part in parts) for name, parts in margins.items()}
    cells = pl.DataFrame(
        {"key": list(weights), "persons": [int((w * table).sum()) for w in weights.values()]}
    )
    sums = pl.DataFrame(
        [(m, m, p) for m, parts in margins.items() for p in parts], ["sum", "whole", "part"], orient="row"
    )
    hidden = decide(cells, CBS, sums)["rule"].is_not_null().to_numpy()
    rows = np.array([w.ravel() for w in weights.values()])
    assert cells["persons"].filter(~hidden).to_numpy().min(initial=10) >= 10
    assert hidden.any() == (table < 10).any()
    for row in rows[hidden]:
        assert np.linalg.matrix_rank(np.vstack([rows[~hidden], row])) > np.linalg.matrix_rank(rows[~hidden])


@given(st.integers(0, 2**32 - 1))
def test_solvable_unknowns_are_those_that_add_no_rank(seed):
    equations = np.random.default_rng(seed).choice([-1.0, 0, 0, 0, 1], (7, 9))
    rank = np.linalg.matrix_rank(equations)
    fixed = [np.linalg.matrix_rank(np.vstack([equations, row])) == rank for row in np.eye(9)]
    assert solvable(csr_array(equations)).tolist() == fixed


@given(st.integers(0, 9), st.integers(0, 9), st.integers(20, 2000))
def test_versions_that_differ_by_a_few_persons_are_blocked(gone, new, size):
    earlier, later = version(range(size)), version(range(gone, size + new))
    found = decide(later, CBS, earlier=as_earlier(earlier)).select("rule", "against").row(0)
    if gone + new < 10:
        assert found == (("differencing", "request 0007") if gone + new else (None, None))
        assert rules_of(pl.concat([earlier, later])) == [None, found[0]]


def test_versions_that_differ_by_enough_persons_or_in_kind_are_not():
    for later in (
        version(range(10, 500)),
        version(range(100, 600)),
        version(range(499)).with_columns(statistic=pl.lit("x")),
    ):
        assert rules_of(later, earlier=as_earlier(version(range(500)))) == [None]


def test_the_same_persons_with_a_few_other_values_are_another_version():
    ages = pl.Series(np.arange(200) // 2)
    before, after = (tally_everyone(with_values(MARKS[:200], x)) for x in (ages, ages.clip(0, 98)))
    assert rules_of(pl.concat([before, after]).with_columns(statistic=pl.lit("age"))) == [
        None,
        "differencing",
    ]


def test_a_cell_that_is_already_out_covers_nothing():
    groups = [range(4), range(4, 35), range(35, 100), range(100, 200), range(200)]
    cells, sums = partition([4, 31, 65, 100])
    cells = pl.concat(map(version, groups)).with_columns(cells["key"])
    assert rules_of(cells, sums=sums, earlier=as_earlier(cells[1])) == [
        "count",
        None,
        "secondary",
        None,
        None,
    ]
    assert rules_of(cells[1], earlier=as_earlier(version(range(4, 36)), covers=True)) == ["secondary"]


def test_marks_do_not_change_between_versions():
    """Earlier requests are compared by them."""
    assert marks_of(pl.Series(["foo"])).tolist() == [3600424527151052760]


def test_an_association_of_two_yes_no_variables_tells_their_smallest_cell():
    table = pl.DataFrame(
        {"a": [0] * 50 + [1] * 50, "b": ["x"] * 47 + ["y"] * 30 + ["x"] * 23, "c": range(100)}
    )
    found = tally_associations(MARKS[:100], table).select("fewest", "top_share").rows()
    assert found == [(3, 47 / 50), (50, None), (30, None)]


@pytest.fixture
def network(tmp_path):
    upper = np.triu(np.random.default_rng(0).choice(4, (120, 120), p=[0.85, 0.08, 0.05, 0.02]), 1)
    kinds, writer = csr_array(upper + upper.T), NetworkWriter(tmp_path)
    writer.append(np.diff(kinds.indptr), kinds.indices, kinds.data - 1)
    return writer.finish(np.array([NO_SET, NO_SET, 0]), np.array([0, 1, 1]), ["a", "b"])


def test_streamed_tenths_are_those_of_the_table_on_any_number_of_cores(network, monkeypatch):
    monkeypatch.setattr(streamed, "SPAN_ARCS", 200)
    monkeypatch.setattr(streamed, "PIECE_ARCS", 50)
    rng = np.random.default_rng(1)
    h, ages = rng.random((120, 4), np.float32), rng.integers(20, 40, 120).astype(float)
    ages[:5] = h[3:8] = np.nan
    groupings = [streamed.by_number_difference(ages, np.array([1000, 100]))]
    one, three = (
        streamed.tally_utility(network, MARKS, h, 2, groupings, jobs=jobs)[0].tenths for jobs in (1, 3)
    )
    assert one.equals(three)
    stored, _ = utility_by_difference(network, h, 2, pl.DataFrame({"age": ages}), jobs=1)
    assert (one["sum"] / one["ties"]).head(10).to_numpy() == pytest.approx(stored["mean"].to_numpy())
    first, second = np.repeat(np.arange(120), np.diff(network.indptr)), network.indices
    ends = np.column_stack([first, second])[(first < second) & (first >= 8)]
    products = h[ends].astype(float).prod(axis=1)
    utility = products.mean(axis=1) - np.delete(products, 2, axis=1).mean(axis=1)
    bins = equal_count_bins(np.ptp(ages[ends], axis=1), 10)
    for tenth, row in enumerate(one.head(10).iter_rows(named=True)):
        inside, own = bins == tenth, Counter()
        for (u, v), value in zip(ends[inside], utility[inside], strict=True):
            own.update({u: abs(value), v: abs(value)})
        second, largest = sorted(own.values())[-2:]
        assert (row["persons"], row["ties"]) == (len(own), inside.sum())
        assert (row["total"], row["largest"], row["second"]) == pytest.approx(
            (own.total() / 2, largest, second)
        )


def test_tenths_of_many_ties_are_cut_by_a_sample(network, monkeypatch):
    monkeypatch.setattr(streamed, "SAMPLED_TIES", 300)
    h = np.random.default_rng(1).random((120, 4), np.float32)
    [found] = streamed.tally_utility(
        network, MARKS, h, 0, [streamed.by_relations(network, [["a", "b"]])], jobs=1
    )
    assert found.tenths["ties"].sum() == found.groups["ties"].item() == network.ties > 900
    assert found.tenths["ties"].to_numpy() == pytest.approx(network.ties / 10, rel=0.45)
    assert (found.tenths["sum"] / found.tenths["ties"]).is_sorted()


def plain_cells(entries):
    """From (cell, person, value): each cell's persons, ties, sum, and two largest contributions."""
    own, found = defaultdict(lambda: defaultdict(list)), {}
    for cell, person, value in entries:
        own[cell][person].append(value)
    for cell, persons in own.items():
        values = [value for of_one in persons.values() for value in of_one]
        second, largest = sorted([0, *(np.abs(of_one).sum() for of_one in persons.values())])[-2:]
        most = max(map(len, persons.values()))
        found[cell] = pytest.approx((len(persons), len(values), most, sum(values), largest, second))
    return found


def cells_of(rows, *by):
    counted = ("persons", "ties", "most_ties", "sum", "largest", "second")
    return dict(zip(rows.select(by).rows(), rows.select(counted).rows(), strict=True))


@pytest.mark.parametrize(("cells", "jobs"), [(1, 1), (40, 3), (1000, 2)])
def test_the_sides_of_pairs_of_regions_are_those_of_a_plain_count(network, monkeypatch, cells, jobs):
    monkeypatch.setattr(pairs, "BLOCK_CELLS", cells)
    monkeypatch.setattr(streamed, "PIECE_ARCS", 50)
    monkeypatch.setattr("engine.regions.aggregation.SPAN_ARCS", 300)
    rng = np.random.default_rng(2)
    homes, h = rng.choice([-1, 0, 1, 2, 4], 120).astype(np.int32), rng.random((120, 4), np.float32)
    h[:6] = np.nan
    own = np.repeat(np.arange(120), np.diff(network.indptr))
    arcs = [
        arc for arc in zip(own, network.indices, network.sets, strict=True) if homes[[*arc[:2]]].min() >= 0
    ]
    sides = pairs.tally_pairs(network, MARKS, homes, 5, [["a", "b"], ["b"]], jobs=jobs)
    assert cells_of(sides, "layer", "home", "away") == plain_cells(
        ((layer, homes[u], homes[v]), u, 0) for u, v, kind in arcs for layer in range(1 + (kind > 0))
    )

    arcs = [(u, v) for u, v, _ in arcs if min(u, v) >= 6]
    ties, entries = Counter(frozenset(homes[[u, v]]) for u, v in arcs if u < v), []
    for u, v in arcs:
        products = h[u].astype(float) * h[v]
        part = (products.mean() - np.delete(products, 2).mean()) / ties[frozenset(homes[[u, v]])]
        entries += [((homes[u], away), u, part) for away in (homes[v], None)]
    sides = pairs.tally_pair_utility(network, MARKS, homes, 5, h, 2, jobs=jobs)
    assert cells_of(sides, "home", "away") == plain_cells(entries)
    assert sides.equals(pairs.tally_pair_utility(network, MARKS, homes, 5, h, 2, jobs=1))


def of_ties(ties):
    persons = np.sort(ties.ravel())
    tally = Tally.of(1, MARKS, persons, np.zeros(len(persons)), None).frame(both_ends=True)
    return as_tie_counts(tally).with_columns(statistic=pl.lit("ties"))


def test_the_ties_of_one_person_who_comes_or_goes_do_not_show_by_subtraction():
    ties = np.argwhere(np.triu(np.random.default_rng(0).random((200, 200)) < 0.2, 1))
    everyone, fewer = of_ties(ties), of_ties(ties[(ties != 7).all(axis=1)])
    assert (everyone["ties"] - fewer["ties"]).item() > 25
    for before, after in ((everyone, fewer), (fewer, everyone)):
        assert rules_of(after, earlier=as_earlier(before)) == ["differencing"]
    both = pl.concat([everyone, fewer]).with_columns(origin=pl.Series(["2020", "2021"]))
    assert rules_of(both) == [None, "differencing"]
    other_ties = of_ties(ties[(ties != 7).all(axis=1)][::2])
    assert other_ties["persons"].item() == 199
    assert rules_of(other_ties, earlier=as_earlier(everyone)) == [None]


def test_a_difference_of_levels_hangs_on_the_smaller_of_each_two():
    ranks = np.repeat([0, 1, 2, np.nan], [50, 30, 3, 9])
    assert streamed.fewest_apart(ranks, 3).tolist() == [83, 30 + 3, 3]
    assert streamed.fewest_apart(ranks, 2).tolist() == [83, 36]
