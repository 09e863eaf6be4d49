"""Markers put on a known body, under the names of each marker set."""
# ruff: noqa: E501 (the table has one exporter a line)

import numpy as np
import pytest

from mwes.body.reading import read
from tests.formats.files import close, saved, trc, walk

# Shoulder, outer elbow, two at the wrist, front and back waist, outer knee, outer ankle; then the two sides.
SETS = {
    "plug-in gait": ("{}%s", "SHO ELB WRA WRB ASI PSI KNE ANK", "L R"),
    "cmu": ("Sub:{}%s", "SHO ELB WRA WRB FWT BWT KNE ANK", "L R"),
    "cast": ("{}_%s", "SAE HLE RSP USP IAS IPS FLE FAL", "L R"),
    "ior": ("{}%s", "CAJ HLE RSP USP IAS IPS FLE FAL", "L R"),
    "suffixed": ("%s_{}", "ACR LEL RAD ULN ASIS PSIS LFC LMAL", "L R"),
    "opencap": ("{}_%s_study", "shoulder lelbow lwrist mwrist ASIS PSIS knee ankle", "L r"),
    "motive": ("Ann_{}%s", "ShoulderTop ElbowOut WristIn WristOut WaistFront WaistBack KneeOut AnkleOut", "L R"),
    "xsens": ("p{}%s", "Acromion ArmLatEpicondyle RadialStyloid UlnarStyloid ASI CSI KneeLatEpicondyle LatMalleolus", "Left Right"),
}  # fmt: skip


@pytest.mark.parametrize("marker_set", SETS)
def test_joint_centres_lie_near_the_true_joints(tmp_path, marker_set):
    pattern, parts, sides = SETS[marker_set]
    body, up = walk(), np.array([0, 1, 0])
    left = (body[:, 9] - body[:, 12]) / np.linalg.norm(body[0, 9] - body[0, 12])
    forward, markers = np.cross(left, up), {}
    for side, sign, arm, leg in zip(sides.split(), (1, -1), (3, 6), (9, 12), strict=True):
        out, waist = sign * left, body[:, leg] + 0.07 * up
        places = [body[:, arm] + 0.04 * up, body[:, arm + 1] + 0.03 * out]
        places += [body[:, arm + 2] + 0.03 * forward, body[:, arm + 2] - 0.03 * forward]
        places += [waist + 0.03 * out + 0.05 * forward, waist - 0.05 * out - 0.12 * forward]
        places += [body[:, leg + 1] + 0.05 * out, body[:, leg + 2] + 0.04 * out]
        markers |= {
            pattern.format(side) % part: place for part, place in zip(parts.split(), places, strict=True)
        }
    points = np.stack(list(markers.values()), axis=1)
    points[:15, 2] = np.nan  # The other wrist marker stands in.
    positions = read(saved(tmp_path / "a.trc", trc(points, list(markers)))).positions
    close(positions[:, 3:], body[:, 3:], 0.035)
    close(positions[:, 9:], body[:, 9:], 0.015)


def test_one_trial_as_trc_and_as_c3d_agrees(data):
    files = ("trc/btk_gait.trc", "c3d/helen_hayes_duplicate_labels.c3d")
    text, binary = (read(data / "formats" / file).positions for file in files)
    assert np.nanmax(np.linalg.norm(text - binary, axis=2)) < 0.1


def test_a_takes_markers_and_its_skeleton_agree(data):
    markers, skeleton = (
        read(data / f"formats/hdm05/HDM_dg_01-03_01_120.{kind}").positions for kind in ("c3d", "amc")
    )
    turned = markers[:, :, ::-1] * [-1, 1, 1]  # The two files' floors differ by a quarter turn.
    errors = np.linalg.norm(turned - skeleton, axis=2).mean(axis=0)
    assert np.delete(errors, 2).max() < 0.07


def laboratory():
    """Markers on both sides of each joint, by name."""
    body = walk()
    left = (body[:, 9] - body[:, 12]) / np.linalg.norm(body[0, 9] - body[0, 12])
    up, forward, markers = np.array([0, 1, 0]), np.cross(left, [0, 1, 0]), {}
    for side, out, arm, leg in (("L", left, 3, 9), ("R", -left, 6, 12)):
        places = {
            "ACR": body[:, arm] + 0.04 * up,
            "ASI": body[:, leg] + 0.07 * up + 0.03 * out + 0.05 * forward,
            "PSI": body[:, leg] + 0.07 * up - 0.05 * out - 0.12 * forward,
            "CAL": body[:, leg + 2] - 0.05 * forward,
            "TOE": body[:, leg + 2] + 0.15 * forward,
        }
        for joint, outer, inner in (
            (arm + 1, "LEL", "MEL"),
            (arm + 2, "FAradius", "FAulna"),
            (leg + 1, "LFC", "MFC"),
            (leg + 2, "LMAL", "MMAL"),
        ):
            places |= {outer: body[:, joint] + 0.04 * out, inner: body[:, joint] - 0.04 * out}
        for segment, name in (leg, "TH"), (leg + 1, "SK"):
            middle = body[:, segment : segment + 2].mean(axis=1) + 0.07 * out + 0.02 * forward
            places |= {f"{name}1": middle + 0.03 * up, f"{name}2": middle - 0.03 * up}
        markers |= {side + part: place for part, place in places.items()}
    return markers


def through_a_file(tmp_path, markers):
    return read(saved(tmp_path / "a.trc", trc(np.stack(list(markers.values()), axis=1), list(markers))))


def test_a_side_letter_may_come_before_a_name_in_mixed_case(tmp_path, caplog):
    markers = laboratory()
    motion = through_a_file(tmp_path, markers)
    close(motion.positions[:, 3:], walk()[:, 3:], 0.015)
    close(motion.feet, np.stack([markers[name] for name in ("LCAL", "LTOE", "RCAL", "RTOE")], axis=1))
    assert not caplog.text


@pytest.mark.parametrize("twin", ["{}v", "V_{}", "{}_virtual"])
def test_virtual_twins_stand_in_for_empty_markers(tmp_path, twin):
    markers = laboratory()
    for name in [side + part for side in "LR" for part in ("LFC", "MFC", "LMAL", "MMAL")]:
        markers[twin.format(name)] = markers[name].copy()
        markers[name][5 * (name[0] == "L") :] = np.nan
    close(through_a_file(tmp_path, markers).positions[:, 3:], walk()[:, 3:], 0.015)


def test_clusters_stand_in_for_knees(tmp_path):
    markers = {name: place for name, place in laboratory().items() if not name.endswith("FC")}
    close(through_a_file(tmp_path, markers).positions[:, 3:], walk()[:, 3:], 0.06)


def test_a_joint_that_the_file_seems_to_have_is_missed_aloud(tmp_path, caplog):
    markers = laboratory()
    markers["Lwristq"] = (markers.pop("LFAradius") + markers.pop("LFAulna")) / 2
    markers["RLEL"] = markers["RMEL"] = np.full((30, 3), np.nan)
    assert np.isnan(through_a_file(tmp_path, markers).positions[:, [5, 7]]).all()
    assert "left_wrist is absent: Lwristq" in caplog.text
    assert "right_elbow is absent: RLEL" in caplog.text
