import re
import warnings

import numpy as np
import pytest

from mwes import Error, Motion
from mwes.body.reading import read
from mwes.formats.sources import captures
from mwes.formats.writing import bvh_text, write
from tests.formats.files import FRAMES, WALK, bvh, close, saved, walk


def capture(tmp_path, hierarchy, row):
    text = f"HIERARCHY\n{hierarchy}\nMOTION\nFrames: 1\nFrame Time: .0083333\n{row}\n"
    return next(captures(saved(tmp_path / "a.bvh", text), "bvh"))


def test_a_name_is_the_rest_of_its_line(tmp_path):
    rig = "ROOT mixamorig:Hips {\nOFFSET 0 0 0\nCHANNELS 1 Xposition\nJOINT Bip01 Neck\n{\nOFFSET 0 1 0\n}\n}"
    found = capture(tmp_path, rig, "1e-05")
    assert (found.names, found.fps) == (("mixamorig:Hips", "Bip01 Neck"), 120)
    assert found.points[0, 0, 0] == pytest.approx(1e-5)


def test_each_joint_follows_its_own_channels_and_a_position_replaces_the_offset(tmp_path):
    rig = """ROOT a { OFFSET 0 5 0 CHANNELS 3 Yposition Zrotation Xrotation
        JOINT b { OFFSET 9 9 9 CHANNELS 6 Xposition Yposition Zposition Xrotation Yrotation Zrotation
            JOINT Hand_End { OFFSET 1 0 0 CHANNELS 3 Zrotation Yrotation Xrotation
                End site { OFFSET 0 2 0 } } } }"""
    points = capture(tmp_path, rig, "10 90 90  0 0 1 0 90 0  0 0 0").points[0]
    close(points, [[0, 10, 0], [1, 10, 0], [0, 10, 0], [0, 10, 2]])


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\t").replace("\n", "\t\n\n"),
        lambda text: text.replace("End Site", "End site").replace("Frame Time: 0.", "Frame Time:\t."),
        lambda text: re.sub(r"\n\s*\{", " {", text),
        lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text),
        lambda text: text.lower(),
    ],
)
def test_spelling_does_not_matter(tmp_path, change):
    motion = read(saved(tmp_path / "Walk.BVH", change(bvh())))
    close(motion.positions, walk())
    assert (motion.name, motion.fps, motion.positions.dtype) == ("Walk", 30, np.float32)


def test_complete_rows_count_whatever_the_header_says(tmp_path, caplog):
    motion = read(saved(tmp_path / "a.bvh", bvh().replace("Frames: 30", "Frames: 1")[:-40]))
    close(motion.positions, walk()[:-1])
    assert "29 complete rows" in caplog.text


def test_rows_may_be_wrapped(tmp_path):
    head, rate, rows = re.split(r"(Frame Time: \S+\n)", bvh())
    close(
        read(saved(tmp_path / "a.bvh", head + rate + re.sub(r"((?:\S+ ){7})", r"\1\n", rows))).positions,
        walk(),
    )


def test_position_channels_that_are_all_zero_leave_the_bones_to_the_offsets(tmp_path):
    rows = WALK.rows[FRAMES].reshape(30, -1, 3)
    channels = np.concatenate([np.zeros_like(rows[:, 1:]), rows[:, 1:]], axis=2)
    channels[:, 0, :3] = rows[:, 0]
    text = bvh_text(
        WALK.names, WALK.parents, WALK.offsets, channels.reshape(30, -1), 30, moving=len(WALK.names)
    )
    close(read(saved(tmp_path / "a.bvh", text)).positions, walk())


def test_travel_comes_from_the_pelvis_under_a_fixed_root(tmp_path):
    text = (
        bvh()
        .replace("ROOT Hips", "ROOT root\n{\nOFFSET 0 0 0\nCHANNELS 0\nJOINT Hips")
        .replace("MOTION", "}\nMOTION")
    )
    close(read(saved(tmp_path / "a.bvh", text)).positions, walk())


def test_a_single_rest_pose_at_the_start_is_not_a_movement(tmp_path):
    row = np.zeros(WALK.rows.shape[1])
    row[[3 + 3 * WALK.names.index(name) for name in ("LeftArm", "RightArm")]] = 90, -90
    text = re.sub(r"(Frame Time: \S+\n)", r"\g<1>" + " ".join(map(str, row)) + "\n", bvh())
    close(read(saved(tmp_path / "a.bvh", text)).positions, walk()[[0, *range(30)]])


@pytest.mark.parametrize(
    ("written", "fps"),
    [
        (".03333", 30),
        ("0.0083", 120),
        ("0.04", 25),
        ("0.008", 125),
        ("0.0333667", 29.97),
        ("0.008333", 120),
        ("0.016666", 60),
    ],
)
def test_a_rounded_frame_time_gives_the_rate_that_was_meant(tmp_path, written, fps):
    assert read(saved(tmp_path / "a.bvh", bvh().replace("0.03333333", written))).fps == pytest.approx(
        fps, abs=1e-3
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("HIERARCHY\nROOT Hips\n{", "Frame Time"),
        (bvh().replace("Frames: 30", "Frames: 1000000000"), "limit"),
        ("HIERARCHY\n" + "JOINT a\n{\n" * 5000 + "MOTION\nFrame Time: 1\n", "nested"),
        (bvh().replace("CHANNELS 3 Zrotation", "CHANNELS 2", 1), "values"),
    ],
    ids=range(5),
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(Error, match=f"a.bvh: .*{cause}"):
        read(saved(tmp_path / "a.bvh", text))


def test_positions_agree_with_pybvh(data):
    pybvh = pytest.importorskip("pybvh")
    for path in sorted((data / "formats" / "bvh").iterdir()):
        with warnings.catch_warnings(action="ignore"):
            theirs = pybvh.read_bvh_file(path).node_positions()
        close(next(captures(path, "bvh")).points, theirs, 2e-5 * np.ptp(theirs))


@pytest.mark.parametrize("suffix", [".bvh", ".npz"])
def test_a_written_motion_reads_back(tmp_path, suffix):
    noisy = walk() + np.random.default_rng(0).normal(0, 0.01, walk().shape).astype(np.float32)
    write(Motion(noisy, fps=24), tmp_path / f"a{suffix}")
    motion = read(tmp_path / f"a{suffix}")
    close(motion.positions, noisy)
    assert motion.fps == 24


def test_what_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(Error, match="only 3D"):
        write(Motion(walk()[:, :, :2]), tmp_path / "a.bvh")
    with pytest.raises(Error, match=r"\.npz or \.bvh"):
        write(Motion(walk()), tmp_path / "a.fbx")
