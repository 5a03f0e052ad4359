import numba
import numpy as np
import pytest
from scipy.special import expit

from engine.lanes import (
    LANES,
    aligned_zeros,
    broadcast,
    fma,
    keep_between,
    load,
    load_halves,
    padded,
    prefetch,
    sigmoid,
    splat,
    store,
    swap_halves,
    total,
    transpose,
)


def floats(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def test_arithmetic_matches_numpy_on_read_only_unaligned_input():
    @numba.njit
    def compute(values, out):
        a, b = load(values, 1), load(values, 19)
        store(out, 0, a + b)
        store(out, LANES, a - b)
        store(out, 2 * LANES, a * splat(3))
        store(out, 3 * LANES, fma(a, b, broadcast(values, 7)))
        store(out, 4 * LANES, keep_between(a, 3, 9))
        store(out, 5 * LANES, keep_between(a, -5, 40))
        store(out, 6 * LANES, swap_halves(load_halves(values, 19, 1)))
        a += b
        return total(a)

    values, out = floats(40), np.empty((7, LANES), np.float32)
    values.flags.writeable = False
    a, b, lane = values[1:17], values[19:35], np.arange(LANES)
    assert compute(values, out) == pytest.approx((a + b).sum(), abs=1e-5)
    expected = [a + b, a - b, a * 3, a * b + values[7], a * ((lane >= 3) & (lane < 9)), a]
    expected.append([*a[:8], *b[:8]])
    np.testing.assert_allclose(out, expected, atol=1e-6)


def test_sigmoid_is_close_everywhere_and_saturates_exactly():
    @numba.njit
    def compute(values):
        for at in range(0, len(values), LANES):
            store(values, at, sigmoid(load(values, at)))
        return values

    scores = np.concatenate([[-np.inf], np.linspace(-30, 30, 1598), [np.inf]]).astype(np.float32)
    found = compute(scores.copy())
    np.testing.assert_allclose(found, expit(scores), atol=1e-4)
    assert set(found[scores < -10]) == {0.0}
    assert set(found[scores > 10]) == {1.0}


def test_transpose_moves_one_block_and_nothing_else():
    source, target = floats(20, 35), np.zeros((18, 21), np.float32)
    numba.njit(lambda a, b: transpose(a, 2 * 35 + 3, 35, b, 21 + 4, 21))(source, target)
    expected = np.zeros_like(target)
    expected[1:17, 4:20] = source[2:18, 3:19].T
    np.testing.assert_array_equal(target, expected)


@pytest.mark.parametrize("dtype", [np.int32, np.uint16, np.float64])
def test_prefetch_takes_any_read_only_array_and_any_index(dtype):
    @numba.njit
    def peek(array):
        prefetch(array, np.int32(3))
        prefetch(array, 2**40)
        return array[1, 1]

    array = np.arange(6, dtype=dtype).reshape(2, 3)
    array.flags.writeable = False
    assert peek(array) == 4


@pytest.mark.parametrize("array", [np.zeros(32), np.zeros(64, np.float32)[::2]])
def test_load_does_not_compile_for_other_dtypes_or_strided_arrays(array):
    with pytest.raises(numba.TypingError):
        numba.njit(lambda values: total(load(values, 0)))(array)


def test_aligned_zeros_start_on_a_cache_line():
    arrays = [aligned_zeros(rows, 3) for rows in range(1, 20)]
    assert all(array.ctypes.data % 64 == 0 and not array.any() for array in arrays)
    assert [padded(count) for count in (1, 16, 17)] == [16, 16, 32]
