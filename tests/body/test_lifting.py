"""The lifting network: against slow twins, and on what cameras and trackers do to a body."""

import itertools

import numpy as np
import pytest
from safetensors.numpy import load_file

import mwes
from mwes.body import lifting
from mwes.body.canonical import normalised
from mwes.body.lifting import ANSWER, CONTEXT, INPUTS, PARTNERS, REACH, SEEN, SIGNS, lifted
from mwes.body.resampling import resample
from mwes.demo import film
from mwes.errors import MismatchError
from mwes.index.queries import mirror_image
from mwes.motion import JOINTS, MIRRORED, Motion
from tests.samples import action, document, moved, routine

LEGS = [10, 11, 13, 14]


def centimetres(first, second):
    """Between the joints of two bodies that face forward."""
    return 100 * np.linalg.norm(normalised(first).positions - normalised(second).positions, axis=2).mean()


def hidden(motion, joints, frames=slice(None)):
    positions = motion.positions.copy()
    positions[frames, joints] = np.nan
    return moved(motion, positions)


def gappy_points():
    points = film(action("throw")).positions[::2, SEEN].copy()
    points[np.random.default_rng(0).random(points.shape[:2]) < 0.2] = np.nan
    points[20:24] = np.nan
    return np.ascontiguousarray(points), np.flatnonzero(np.isfinite(points[..., 0]).any(axis=1))


def slow_window(points, middle):
    frames = np.pad(points, ((20, 20), (0, 0), (0, 0)), constant_values=np.nan)[20 + middle + CONTEXT]
    lengths = np.linalg.norm(frames[:, lifting._LINKS[:, 0]] - frames[:, lifting._LINKS[:, 1]], axis=2)
    scale = 2 * (lifting._LINK_METRES * np.isfinite(lengths)).sum() / np.nansum(lengths)

    def mean(values):
        known = np.isfinite(values[:, 0])
        return np.average(values[known], 0, lifting._STEADINESS[known]) if known.any() else np.zeros(2)

    even, odd = [], []
    for frame in frames:
        shift = mean(frame - points[middle])
        pose = np.nan_to_num((frame - shift - mean(points[middle])) * scale).clip(-5, 5)
        pose = np.column_stack([pose, np.isfinite(frame[:, 0]) / 2])
        left, right, (x, y) = pose[1:7], pose[7:] * (-1, 1, 1), np.arcsinh(shift * scale)
        even += [*(left + right).ravel(), *pose[0, 1:], y]
        odd += [*(left - right).ravel(), pose[0, 0], 0, x]
    return even, odd


def slow_network(inputs):
    def crossed(halves):
        return np.stack([halves[0] + halves[1], halves[0] - halves[1]]) / np.sqrt(2)

    weights = {name: array.astype(float) for name, array in load_file(lifting.WEIGHTS).items()}
    state = inputs @ weights["first"]
    for block in range(len(weights) // 2 - 1):
        size = np.sqrt(np.square(state).mean(axis=(0, 2), keepdims=True) + 1e-6)
        gates, values = np.split(crossed(state / size @ weights[f"up{block}"]), 2, axis=2)
        state = state + crossed(gates.clip(0) * values) @ weights[f"down{block}"]
    own, mirrored = crossed(state @ weights["last"]).reshape(2, -1, *ANSWER)
    return own + mirrored[:, :, PARTNERS] * SIGNS


def test_the_kernels_answer_as_their_slow_twins():
    points, middles = gappy_points()
    answers = slow_network(np.swapaxes([slow_window(points, middle) for middle in middles], 0, 1))
    sums, totals = np.zeros((len(points), *ANSWER[1:])), np.zeros((len(points), 1, 1))
    for (middle, answer), offset in itertools.product(
        zip(middles, answers, strict=True), range(-REACH, REACH + 1)
    ):
        if 0 <= middle + offset < len(points):
            sums[middle + offset] += (REACH + 1 - abs(offset)) * answer[REACH + offset]
            totals[middle + offset] += REACH + 1 - abs(offset)
    vectors = np.zeros(sums.shape, np.float32)
    lifting._add_answers(points, middles, *lifting._network(), vectors)
    np.testing.assert_allclose(vectors, sums / totals, atol=1e-3)


def test_the_weights_are_small_and_fit_the_training_script():
    torch = pytest.importorskip("torch")
    from training.lifting import Network

    network, inputs = Network(), np.random.default_rng(0).standard_normal((2, 5, INPUTS), np.float32)
    network.weights.load_state_dict(
        {name: torch.tensor(each) for name, each in load_file(lifting.WEIGHTS).items()}
    )
    np.testing.assert_allclose(network(torch.tensor(inputs)).detach(), slow_network(inputs), atol=1e-3)
    assert lifting.WEIGHTS.stat().st_size < 4e6


@pytest.mark.parametrize("seed", range(4))
def test_the_body_comes_back_from_any_side(seed):
    motion = routine("ballgame", seed)
    body = mwes.lift(film(motion, seed))
    assert (body.positions.shape, body.fps, body.name) == (motion.positions.shape, motion.fps, motion.name)
    assert centimetres(body, motion) < 5
    travel = [normalised(each).travel[:, :3] for each in (body, motion)]
    assert np.linalg.norm(travel[0] - travel[1]) < 0.4 * np.linalg.norm(travel[1])
    lowest = body.positions[..., 1].min(axis=1)
    assert abs(np.median(lowest)) < 0.08 and lowest.max() > 0.15  # It stands on the floor, and it jumps.


@pytest.mark.parametrize("fault", ["wide", "tall", "followed", "jitter", "swaps", "gaps", "slow"])
def test_what_cameras_and_trackers_do_changes_little(fault):
    motion = routine("sparring", 1)
    image, random = film(motion, 3), np.random.default_rng(0)
    points, frames = image.positions.copy(), np.arange(len(image.positions))
    if fault in ("wide", "tall"):
        points /= (1920, 1080) if fault == "wide" else (1080, 1920)
    elif fault == "followed":
        points = (points - points[:, :1]) * np.linspace(1, 2, len(points))[:, None, None]
    elif fault == "jitter":
        points += random.normal(0, 6, points.shape)
    elif fault == "swaps":
        points[frames % 40 > 33] = points[frames % 40 > 33][:, MIRRORED]
    elif fault == "gaps":
        points[random.random((len(points) // 10 + 1, len(JOINTS))).repeat(10, axis=0)[frames] < 0.15] = np.nan
    faulty = Motion(resample(image, 10), fps=10) if fault == "slow" else moved(image, points)
    found, true = (normalised(each).positions for each in (lifted(faulty), motion))
    assert np.linalg.norm(found[:100] - true[:100], axis=2).mean() < 0.07


def test_swapped_sides_are_changed_back_and_a_run_seen_from_the_side_is_not():
    points = np.ascontiguousarray(action("kick").positions[:, SEEN, :2])
    swapped = points.copy()
    swapped[30:36, 1:] = np.roll(points[30:36, 1:], 6, axis=1)
    run = np.ascontiguousarray(action("run").positions[:, SEEN][..., [2, 1]])
    for given, expected in ((swapped, points), (run.copy(), run)):
        lifting._unswap(given, lifting.LIFTING.swap_cost, lifting.LIFTING.swapped_cost / 30)
        np.testing.assert_array_equal(given, expected)


def test_a_mirror_image_gives_the_mirrored_body_and_size_and_place_do_not_count():
    image = film(action("throw"), 1)
    body = lifted(image)
    np.testing.assert_allclose(lifted(mirror_image(image)).positions, mirror_image(body).positions, atol=1e-3)
    np.testing.assert_allclose(
        lifted(moved(image, image.positions / 50 - 7)).positions, body.positions, atol=1e-3
    )


def test_what_the_camera_did_not_show_stays_unknown():
    image = film(action("wave"))
    frames = len(image.positions)

    def unknown(joints, when=slice(None)):
        return np.isnan(lifted(hidden(image, joints, when)).positions).any(axis=2)

    assert (unknown(LEGS) == np.isin(range(len(JOINTS)), LEGS)).all()
    assert unknown([0, 9, 12, *LEGS])[:, [0, 9, 12]].all()
    assert not unknown([0, 1, 3, 4, 9]).any()  # A hand shows its elbow, and one hip the other.
    assert not unknown(LEGS, slice(frames // 3)).any()
    assert unknown(LEGS, slice(10, None))[:, LEGS].all(axis=1).tolist() == [False] * 10 + [True] * (
        frames - 10
    )
    assert unknown(slice(None), slice(20, 50)).all(axis=1).nonzero()[0].tolist() == list(range(20, 50))


@pytest.mark.parametrize(("frames", "fps"), [(1, 30), (2, 30), (2, 240), (7, 1), (64, 29.97)])
def test_any_length_and_rate_is_lifted(frames, fps):
    body = lifted(Motion(film(action("bow")).positions[:frames], fps=fps))
    assert body.positions.shape == (frames, 15, 3) and np.abs(body.positions).max() < 10


def test_odd_inputs(tmp_path):
    for value in (np.nan, np.inf):
        assert np.isnan(lifted(Motion(np.full((9, 15, 2), value, np.float32))).positions).all()
    mwes.write(image := film(action("bow")), tmp_path / "video.npz")
    assert centimetres(mwes.lift(tmp_path / "video.npz"), lifted(image)) < 0.1
    np.testing.assert_array_equal(mwes.lift(action("bow")).positions, action("bow").positions)
    with pytest.raises(MismatchError, match="no poses"):
        mwes.lift(document("words", 0))
