import sys
from collections import defaultdict
from itertools import combinations

import numpy as np
import polars as pl
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import InputError
from engine.network import building, layers, store
from engine.network.building import build_network
from engine.network.layers import components, restrict
from engine.network.numbering import Numbering
from engine.network.store import NO_SET, GrowingArray, read_keys, spans
from engine.progress import silent
from engine.reading.ties import Records

PERSON = st.sampled_from([str(n) for n in range(12)] + ["007", "a key that is longer than twelve bytes"])
ROWS = st.lists(st.tuples(PERSON, PERSON, st.sampled_from("wxyz")), min_size=1, max_size=80).filter(
    lambda rows: any(source != target for source, target, _ in rows)
)


def build(rows, folder, block=7, jobs=2):
    frame = pl.DataFrame(rows, ["source", "target", "relation"], orient="row")
    return build_network((Records(*part) for part in frame.iter_slices(block)), folder, jobs=jobs)


def arcs_of(network, keys):
    found = {}
    for person, key in enumerate(keys):
        for arc in range(network.indptr[person], network.indptr[person + 1]):
            member, relations = int(network.sets[arc]), set()
            while member != NO_SET:
                relations.add(network.relations[network.set_last[member]])
                member = network.set_rest[member]
            assert found.setdefault((key, keys[network.indices[arc]]), relations) is relations
    return found


def flattened(rows):
    arcs = defaultdict(set)
    for source, target, relation in rows:
        if source != target:
            arcs[source, target].add(relation)
            arcs[target, source].add(relation)
    return arcs


@given(ROWS, st.sampled_from([3, 1000]), st.sampled_from([2, 16]), st.sampled_from(["w", "xz"]))
def test_a_network_equals_its_plain_flattening(tmp_path_factory, rows, bucket, block_bits, chosen):
    folder, expected = tmp_path_factory.mktemp("network"), flattened(rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(building, "SMALLEST_BUCKET", bucket)
        patch.setattr(building, "BLOCK_BITS", block_bits)
        patch.setattr(layers, "SPAN_ARCS", bucket)
        built = build(rows, folder)
        network, keys = built.network, read_keys(folder).to_list()
        present = [relation for relation in chosen if relation in network.relations] or network.relations[:1]
        part = restrict(network, present, tmp_path_factory.mktemp("part"))
    assert keys == sorted({key for row in rows for key in row[:2]})
    assert arcs_of(network, keys) == expected
    assert list(arcs_of(network, keys)) == sorted(expected)
    assert built.records == [sum(row[2] == relation for row in rows) for relation in network.relations]
    assert sum(built.self_records) == sum(row[0] == row[1] for row in rows)
    kept = flattened([row for row in rows if row[2] in present])
    assert arcs_of(part, keys) == kept
    assert network.ties_with(present) == part.ties == len(kept) // 2


@given(ROWS, st.randoms())
def test_the_stored_bytes_do_not_depend_on_row_order_blocks_or_jobs(tmp_path_factory, rows, random):
    first, second = tmp_path_factory.mktemp("a"), tmp_path_factory.mktemp("b")
    build(rows, first)
    build(random.sample(rows, len(rows)), second, block=1000, jobs=1)
    assert {file.name: file.read_bytes() for file in first.iterdir()} == {
        file.name: file.read_bytes() for file in second.iterdir()
    }


def test_set_numbers_widen_past_16_bits(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "SMALLEST_BUCKET", 1 << 16)
    triples = list(combinations([f"r{n:02}" for n in range(76)], 3))
    rows = [(f"a{n:05}", f"b{n:05}", relation) for n, triple in enumerate(triples) for relation in triple]
    network = build(rows, tmp_path, block=1 << 17).network
    assert len(triples) > 1 << 16
    assert network.sets.dtype == np.uint32
    assert arcs_of(network, read_keys(tmp_path).to_list()) == flattened(rows)


def test_numbers_stay_the_same_while_the_table_grows():
    keys = pl.Series(np.random.default_rng(0).integers(30_000, size=100_000)).cast(pl.String)
    numbering = Numbering()
    numbers = np.concatenate(
        [numbering.numbers(keys.slice(start, 9_000)) for start in range(0, len(keys), 9_000)]
    )
    ordered, places = numbering.sorted()
    assert ordered.gather(places[numbers]).equals(keys, check_names=False)
    assert len(ordered) == keys.n_unique()


def test_offsets_and_lengths_beyond_32_bits(tmp_path):
    indptr = np.arange(7, dtype=np.int64) * 10**9
    assert list(spans(indptr, 2 * 10**9)) == [(0, 2), (2, 4), (4, 6)]
    array = GrowingArray(tmp_path / "long.npy", np.int32)
    empty = array.path.stat().st_size
    array.length = 6 * 10**9
    array.append(np.ones(1))
    with array.path.open("rb") as file:
        np.lib.format.read_magic(file)
        assert np.lib.format.read_array_header_1_0(file)[0] == (6 * 10**9 + 1,)
        assert file.tell() == empty


def test_components(tmp_path):
    found = components(
        build([("a", "b", "h"), ("c", "b", "h"), ("d", "e", "h"), ("f", "f", "h")], tmp_path).network
    )
    assert found.tolist() == [0, 0, 0, 1, 1, 2]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a", "a", "x")], "no row that joins"),
        ([("a", "b", str(n)) for n in range(300)], "256 relation types"),
        ([(f"{n:04}", str(n + 1), "x") for n in range(40)], "spell 39 keys in two ways"),
        ([(str(n), f"{n + 1}.0", "x") for n in range(40)], "spell 39 keys in two ways"),
        ([(str(n), "NA", "x") for n in range(40)], '"NA" in place of'),
        ([("Total", "40", "x"), *((str(n), "0", "x") for n in range(40))], "a total or a note"),
    ],
)
def test_refusals(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        build(rows, tmp_path, block=1000)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the pages of one mapped file from /proc")
def test_a_pass_holds_a_window_of_the_network_and_not_all_of_it(tmp_path, monkeypatch):
    writer, arcs = store.NetworkWriter(tmp_path), 1 << 23
    writer.append(np.full(64, arcs // 64), np.ones(arcs, np.int32), np.zeros(arcs, np.int32))
    network = writer.finish(np.array([NO_SET]), np.array([0]), ["a"])
    monkeypatch.setattr(store, "WINDOW_ARCS", arcs // 16)

    def read(span):
        total = network.indices[network.indptr[span[0]] : network.indptr[span[1]]].sum()
        maps = psutil.Process().memory_maps()
        return total, sum(mapped.rss for mapped in maps if mapped.path == str(tmp_path / "indices.npy"))

    totals, held = zip(
        *store.over_spans(network, read, spans(network.indptr, arcs // 8), 1, silent), strict=True
    )
    assert sum(totals) == arcs
    assert 0 < max(held) < network.indices.nbytes / 3
