import io
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mwes.formats import numbers
from mwes.formats.kinematics import MOVE, TURN, Chain

cell = st.one_of(
    st.floats(-1e30, 1e30, allow_subnormal=False).filter(lambda x: x == 0 or abs(x) > 1e-200).map(repr),
    st.integers(-(10**18), 10**18).map(str),
    st.sampled_from(["", ".5", "-.25", "+3.", "1E+3", "root", "nan", "12abc", "1.2.3", "-", "é"]),
)


def slow_scan(text, separator):
    def number(word):
        return float(word) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", word) else np.nan

    rows = [line.split(separator) for line in re.split(r"[\r\n]", text)]
    return [[number(word) for word in row] for row in rows if any(row)]


@given(
    st.lists(st.lists(cell, max_size=6), max_size=6),
    st.sampled_from([None, ",", "\t"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_scan_agrees_with_python(rows, separator, newline):
    text = newline.join((separator or " \t").join(row) for row in rows)
    lines, expected = numbers.parse_lines(text.encode(), separator), slow_scan(text, separator)
    assert lines.counts.tolist() == [len(row) for row in expected]
    np.testing.assert_allclose(lines.values, [value for row in expected for value in row], rtol=1e-13)


def test_a_comma_that_separates_nothing_is_a_decimal_point():
    assert numbers.parse_lines(b"1,5;-2,25", ";").values.tolist() == [1.5, -2.25]


def test_keys_tell_long_integers_apart_and_ignore_letter_case():
    keys = numbers.parse_lines(b"72057594037944738 1\n72057594037944734 1\nroot 1\nROOT 2").keys
    assert keys[0] != keys[1]
    assert keys[2] == keys[3]


@pytest.mark.parametrize("size", [1, 3, 4, 100])
def test_blocks_never_split_a_line(monkeypatch, size):
    monkeypatch.setattr(numbers, "BLOCK_BYTES", size)
    text = b"12 345678\n9\r\n10 11\r12"
    assert [line for block in numbers.blocks(io.BytesIO(text)) for line in block.split()] == text.split()


@pytest.mark.parametrize("seed", range(3))
def test_a_chain_agrees_with_matrix_products(seed):
    rng = np.random.default_rng(seed)
    parents = [int(rng.integers(-1, joint)) for joint in range(8)]
    steps = [
        [(int(rng.integers(6)), rng.normal(), int(rng.integers(-1, 4))) for _ in range(rng.integers(6))]
        for _ in parents
    ]
    rows = rng.normal(size=(130, 4))
    positions = Chain(parents, steps).pose(rows)
    for frame in (0, 127, 129):
        world = {-1: np.eye(4)}
        for joint, parent in enumerate(parents):
            world[joint] = world[parent]
            for action, amount, column in steps[joint]:
                amount, local = amount * (rows[frame, column] if column >= 0 else 1), np.eye(4)
                if action < TURN:
                    local[action - MOVE, 3] = amount
                else:
                    local[:3, :3] = Rotation.from_euler("xyz"[action - TURN], amount).as_matrix()
                world[joint] = world[joint] @ local
            np.testing.assert_allclose(positions[frame, joint], world[joint][:3, 3], atol=1e-4)
