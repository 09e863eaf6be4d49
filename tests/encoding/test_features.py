import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mwes import Motion, Settings
from mwes.body import parts
from mwes.body.canonical import BLUR, FPS, normalised
from mwes.body.resampling import resample
from mwes.encoding import features
from mwes.encoding.features import measure
from mwes.encoding.poses import PARAMETERS, Projector
from mwes.index.queries import mirror_image
from tests.encoding import twins
from tests.samples import action, flat, moved, routine, turned

DEFAULTS = Settings()


def describe(motion, settings):
    return features.describe([motion], settings, PARAMETERS)


@given(st.integers(1, 40), st.sampled_from([7.0, 15.0, 29.97, 120.0]), st.sampled_from([14.0, 30.0]))
def test_resampling_is_a_triangle_filter_that_skips_absent_joints(frames, source, target):
    random = np.random.default_rng(frames)
    positions = random.normal(size=(frames, 2, 3)).astype(np.float32)
    positions[random.random((frames, 2)) < 0.2] = np.nan
    result = resample(Motion(positions, ("a", "b"), source), target)
    assert abs((len(result) - 1) / target - (frames - 1) / source) <= 0.5 / target + 1e-9
    expected = twins.resampled(positions.reshape(frames, -1), source / target, len(result))
    np.testing.assert_allclose(result.reshape(len(result), -1), expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["greeting", "sparring"])
def test_normalising_and_measuring_agree_with_their_twins(kind):
    motion = turned(routine(kind, 0), 3.0)
    body = normalised(motion)
    for ours, theirs in zip(body, twins.normalised(resample(motion, FPS, BLUR)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-4)
    for ours, theirs in zip(measure(body, PARAMETERS), twins.measured(body), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-4)


@pytest.mark.parametrize("frames", [4, 19, 21, 200])
def test_features_agree_with_their_twin(frames):
    motion = moved(routine("sparring", 0), routine("sparring", 0).positions[20 : 20 + frames])
    ours = describe(motion, DEFAULTS)
    plain, speeds = twins.described(normalised(motion))
    lead = (plain - twins.described(normalised(mirror_image(motion)))[0]) / 2
    np.testing.assert_allclose(ours.features[:, : plain.shape[1]], plain, atol=2e-3)
    np.testing.assert_allclose(ours.speeds, speeds, atol=1e-3)

    weigh = features.weighting(DEFAULTS, PARAMETERS)
    weights = (weigh.own + abs(weigh.across))[: plain.shape[1]]
    summed, one_sided = np.hsplit(weigh(ours.features), [plain.shape[1]])
    np.testing.assert_allclose(summed, weights * (plain - (1 - PARAMETERS.which_side) * lead), atol=5e-3)
    expected = PARAMETERS.one_sided * np.linalg.norm(weights * lead, axis=1)
    np.testing.assert_allclose(np.linalg.norm(one_sided, axis=1), expected, rtol=0.01, atol=2e-3)


def test_a_parts_features_ignore_the_other_limbs():
    walk = action("walk")
    positions = walk.positions.copy()
    positions[:, 7:9] = positions[:, [6]] + (positions[:, 7:9] - positions[:, [6]])[..., [1, 2, 0]]
    before, after = (describe(each, DEFAULTS).features for each in (walk, moved(walk, positions)))
    changed = [
        part
        for part, (columns, _) in zip(parts.PARTS, features.part_features(DEFAULTS, PARAMETERS), strict=True)
        if not np.allclose(before[:, columns], after[:, columns], atol=1e-4)
    ]
    assert changed == ["right_arm"]


@pytest.mark.parametrize("settings", [DEFAULTS, Settings(features="plain"), Settings(normalise="motion")])
@given(angle=st.floats(-3, 3), size=st.floats(0.3, 100), shift=st.floats(-20, 20))
def test_features_ignore_place_facing_and_size(settings, angle, size, shift):
    motion = action("kick")
    other = moved(motion, (turned(motion, angle).positions + shift) * size)
    np.testing.assert_allclose(describe(other, settings)[0], describe(motion, settings)[0], atol=0.01)


def test_normalising_the_whole_motion_keeps_the_way_travelled():
    each, whole = (normalised(action("walk"), whole) for whole in (False, True))
    assert not each.positions[:, 0].any()
    assert whole.positions[-1, 0, 2] > 1


def test_image_poses_ignore_place_and_size():
    motion = flat(action("wave"))
    other = moved(motion, motion.positions * 0.01 + 7)
    np.testing.assert_allclose(describe(other, DEFAULTS)[0], describe(motion, DEFAULTS)[0], atol=0.01)


def test_one_frame_makes_a_segment():
    ours = describe(moved(action("bow"), action("bow").positions[:1]), DEFAULTS)
    assert len(ours.features) == 1 and np.isfinite(ours.features).all() and ours.tracked[0] > 0.99


def test_a_gap_is_not_tracked_and_an_absent_limb_is_no_part():
    positions = routine("workout", 0).positions.copy()
    positions[90:180] = positions[:, 10:12] = np.nan
    values, _, tracked, _, held = describe(moved(routine("workout", 0), positions), DEFAULTS)
    assert np.isfinite(values).all()
    assert not tracked[24:40].any() and tracked[:18].all() and tracked[46:].all()
    assert parts.names_of(parts.ALL_PARTS - held[0]) == ["left_leg"]


def test_projection_is_a_product_made_unit():
    random = np.random.default_rng(0)
    values, centre, axes = (random.normal(size=size).astype(np.float32) for size in ((7, 50), 50, (50, 32)))
    expected = (values - centre) @ axes
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(Projector(centre, axes).to_unit(values), expected, atol=1e-5)


@pytest.mark.parametrize("settings", [DEFAULTS, Settings(features="plain")])
def test_motions_described_together_are_as_each_is_alone(settings):
    motions = [action("kick"), moved(action("bow"), action("bow").positions[:1]), action("wave")]
    together, alone = (
        features.describe(motions, settings, PARAMETERS),
        [describe(m, settings) for m in motions],
    )
    assert np.diff(together.offsets).tolist() == [len(each.features) for each in alone]
    np.testing.assert_equal(
        together[:3], list(map(np.concatenate, zip(*(each[:3] for each in alone), strict=True)))
    )
