"""Real files as exporters wrote them, against what their list says they should give."""

import csv
import re

import numpy as np
import pytest

import mwes
from mwes.body.fitting import ReadOptions
from mwes.body.geometry import knee_bends
from mwes.body.reading import fits, read, read_all
from mwes.formats.capture import METRES_IN
from mwes.formats.sources import find_sources
from mwes.motion import JOINTS
from tests.formats.files import trc

REFUSALS = {
    "bvh/lched_zup.bvh": "names do not fit the geometry",
    "asf_amc/11.asf": "only a skeleton",
    "c3d/dance.c3d": "anatomical names",
    "c3d/sgi_int.c3d": "no body was found",
    "c3d/phasespace.c3d": "markers have no names",
}
RECORDINGS = {"gltf/ninja.glb": 9, "ntu/S001C003P008R002A058.skeleton": 2, "openpose/pose2sim_2021_cam1": 2}
DROPPED_FRAMES = {"csv/kinect_v2_wavehand.csv": 2, "csv/kinect_v1_named_columns.csv": 1}
WALKS = (
    "cmu_12_01_walk",
    "pymo_walk",
    "vicon_pig",
    "helen_hayes",
    "qualisys",
    "gait",
    "opencap",
    "mixamo_walking",
    "#Walk",
    "cesium",
)


def check(data, row):
    file = row["file"]
    if file in REFUSALS:
        assert not row["expected"].startswith("read")
        with pytest.raises(mwes.Error, match=REFUSALS[file]):
            read(data / "formats" / file)
        return
    found = [item for source in find_sources(data / "formats" / file) for item in fits(source, ReadOptions())]
    assert len(found) == RECORDINGS.get(file, 1)
    for item in found:
        positions = item.motion.positions
        assert positions.shape[2] == (2 if "image" in row["up"] else 3)
        assert row["up"] == "-" or item.up.endswith(row["up"].split()[0])
        assert 1.25 < item.height < 2
        if row["frames"].isdigit():
            assert len(positions) == int(row["frames"]) + DROPPED_FRAMES.get(file, 0)
        if (rate := re.match(r"[\d.]+", row["fps"])) and "Config" not in row["fps"]:
            assert item.motion.fps == pytest.approx(float(rate[0]), rel=0.01)
        if row["units"] in METRES_IN:
            assert item.unit == METRES_IN[row["units"]]
        if positions.shape[2] == 3:
            assert np.nanmax(positions[:, 1, 1] - positions[:, 11, 1]) > 0.6 * item.height, "upright"
            assert knee_bends(positions).mean() > -0.02, "knees bend forward, so left is left"


@pytest.mark.parametrize(
    "folder",
    ["bvh", "asf_amc", "hdm05", "c3d", "trc", "fbx", "gltf", "ntu", "openpose", "alphapose", "csv", "numpy"],
)
def test_every_sample_gives_what_is_expected(data, folder):
    if folder == "fbx":
        pytest.importorskip("ufbx")
    with (data / "formats" / "files.csv").open(encoding="utf-8") as listing:
        rows = [row for row in csv.DictReader(listing) if row["file"].startswith(folder + "/")]
    assert rows
    for row in rows:
        check(data, row)


@pytest.mark.parametrize("name", ["msrc12", "precog", "nw-ucla", "msr-action3d", "jhmdb-2d"])
def test_a_data_set_is_read_whole_and_all_one_way(data, name):
    found = [item for source in find_sources(data / name) for item in fits(source, ReadOptions())]
    assert len(found) == len(list((data / name / "recordings").iterdir()))
    assert {(item.up, item.unit, item.notes) for item in found} == {
        ("-Y" if name == "jhmdb-2d" else "+Y", 1, ())
    }


def test_each_small_file_shows_the_walker(data):
    truth = read(data / "small/truth.csv").positions
    flat = ("frame_keys", "long_prefixed", "mediapipe_plank", "normalised", "old23", "ultralytics", "yolo")
    motions = read_all(data / "small")
    assert len(motions) == len(list((data / "small").iterdir()))  # The glTF has two, and the MOT none.
    for motion in motions:
        positions = motion.positions
        assert positions.shape == (60, 15, 2 if motion.name.startswith(flat) else 3), motion.name
        rise = (positions[:, 0] - positions[:, 11]).mean(axis=0)
        is_level = motion.name.endswith(("plank", "Swim"))
        assert (rise[1] > 0.5 * np.linalg.norm(rise)) != is_level, motion.name
        if positions.shape == truth.shape and not motion.name.startswith(
            ("swim", "sports", "romp", "motionx")
        ):
            joints = slice(9 if motion.name.startswith("nexus") else 3, None)
            errors = (positions - positions[:, 9:10] - truth + truth[:, 9:10])[:, joints]
            assert np.abs(errors).max() < 0.03, motion.name


@pytest.fixture(scope="module")
def mixed(data, tmp_path_factory):
    """One collection of every 3D sample and a folder of short actions."""
    pytest.importorskip("ufbx")
    motions = read_all(data / "hdm05-cuts")
    for source in find_sources(data / "formats"):
        if source.path.relative_to(data / "formats").as_posix() not in REFUSALS:
            for item in fits(source, ReadOptions()):
                name = item.motion.name + source.path.suffix
                motions.append(mwes.Motion(item.motion.positions, JOINTS, item.motion.fps, name))
    with mwes.open(tmp_path_factory.mktemp("mixed") / "mixed.mwes") as collection:
        collection.add([motion for motion in motions if motion.positions.shape[2] == 3])
        yield collection


def test_a_takes_markers_find_its_skeleton_first(mixed):
    assert mixed.search("hdm05/HDM_dg_01-03_01_120.c3d")[0].name == "hdm05/HDM_dg_01-03_01_120.amc"


@pytest.mark.parametrize(
    "query",
    [
        "bvh/cmu_12_01_walk.bvh",
        "fbx/mixamo_walking.fbx",
        "c3d/qualisys_ior_fullbody.c3d",
        "trc/opencap_walk.trc",
    ],
)
def test_a_walk_finds_walks_of_other_rigs_and_formats(mixed, query):
    hits = [hit.name for hit in mixed.search(query, k=5)]
    walks = [name for name in hits if any(word in name for word in WALKS)]
    assert hits[0] in walks, hits
    if query == "fbx/mixamo_walking.fbx" and len(walks) == 3:
        # One short of four: it also finds a run cycle and two sneaking steps. Nothing else may stand in.
        assert all("kenney" in name or "sneak" in name for name in {*hits} - {*walks}), hits
    else:
        assert len(walks) >= 4, hits
    assert any(name.split("/")[0] != query.split("/")[0] for name in walks)


@pytest.mark.parametrize("file", ["bvh/rokoko_dance.bvh", "asf_amc/11_01.amc", "trc/motek_ballet.trc"])
def test_the_same_motion_written_another_way_finds_its_original(mixed, data, tmp_path, file):
    motion = read(data / "formats" / file)
    names = ["Hips", "Neck", "Head"] + [
        f"{bone}_{side}"
        for limb in ("upperarm lowerarm hand", "thigh calf foot")
        for side in "lr"
        for bone in limb.split()
    ]
    (tmp_path / "copy.trc").write_text(trc(motion.positions[::2, :, [2, 0, 1]], names, motion.fps / 2))
    assert mixed.search(tmp_path / "copy.trc")[0].name == file
