import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mwes._simd import vectors
from mwes._simd.int16 import ROWS_AT_ONCE, multiply, to_int16, transpose_blocks
from mwes._simd.vectors import WIDTH


@numba.njit
def every_operation(values, out):
    a, b = vectors.load(values, 0), vectors.load(values, WIDTH)
    vectors.store(out, 0, a * b + vectors.spread(2) - vectors.load_one(values, 3))
    vectors.store(out, WIDTH, vectors.where_greater(a, b, vectors.minimum(a, b), vectors.maximum(a, b)))
    return vectors.add_up(a), vectors.greatest(a), vectors.least(a)


def test_lanes_compute_what_numpy_does():
    a, b = values = np.random.default_rng(0).normal(size=(2, WIDTH)).astype(np.float32)
    out = np.empty_like(values)
    folded = every_operation(values, out)
    np.testing.assert_allclose(out, [a * b + 2 - a[3], b], atol=1e-6)
    np.testing.assert_allclose(folded, [a.sum(), a.max(), a.min()], atol=1e-5)


def test_aligned_arrays_start_on_a_cache_line():
    for size in (1, 17, 1000):
        array = vectors.aligned(size)
        assert (array.shape, array.ctypes.data % 64) == ((size,), 0)


@given(st.integers(0, 5), st.integers(1, 9), st.sampled_from([2, 4, 6]), st.integers(1, 40))
def test_multiply_is_a_matrix_product(first, count, blocks, dimensions):
    random = np.random.default_rng(count)
    rows = random.normal(size=(first + count, dimensions)).astype(np.float32)
    bank = random.normal(size=(blocks, dimensions, WIDTH)).astype(np.float32)
    products = np.empty((count + ROWS_AT_ONCE) * blocks * WIDTH, np.float32)
    multiply(rows, first, count, bank.ravel(), blocks, products)
    expected = np.einsum("rd,bdl->rbl", rows[first:], bank)
    np.testing.assert_allclose(products[: expected.size], expected.ravel(), atol=1e-4)


@given(st.integers(1, 9), st.sampled_from([2, 4]), st.sampled_from([np.int8, np.float32]))
def test_int16_pairs_multiply_as_their_rounded_vectors_do(count, blocks, kind):
    random = np.random.default_rng(count)
    rows, columns = (random.uniform(-127, 127, (n, 2 * WIDTH)).astype(kind) for n in (count, blocks * WIDTH))
    bank, products = (
        to_int16(columns, 4.0).ravel(),
        np.empty((count + ROWS_AT_ONCE, len(columns)), np.float32),
    )
    transpose_blocks(bank, blocks, WIDTH * WIDTH)
    multiply(to_int16(rows, 2.0), 0, count, bank, blocks, products.ravel())
    np.testing.assert_array_equal(products[:count], np.rint(2.0 * rows) @ np.rint(4.0 * columns).T)
