import json

from click.testing import CliRunner

from mwes.cli.main import main
from tests.formats.files import bvh, messif, saved


def inspect(*arguments):
    return CliRunner().invoke(main, ["inspect", *map(str, arguments)])


def test_it_says_what_was_understood_and_draws_it(tmp_path):
    result = inspect(saved(tmp_path / "$walk$.bvh", bvh()), "--plot", tmp_path / "strip.png")
    assert result.exit_code == 0
    for fact in (
        "30 frames",
        "30 fps (the file)",
        "+Y",
        "cm (the body's size)",
        "left_elbow      LeftForeArm",
    ):
        assert fact in result.stdout
    assert (tmp_path / "strip.png").read_bytes().startswith(b"\x89PNG")


def test_a_folder_as_json_with_a_broken_file(tmp_path):
    saved(tmp_path / "a.bvh", bvh())
    saved(tmp_path / "b.bvh", "broken")
    saved(tmp_path / "c.data", messif({"key": [[1, 2]]}))
    result = inspect(tmp_path, "--json", "--fps", 60)
    motion, document = map(json.loads, result.stdout.splitlines())
    assert (motion["fps"], motion["fps_origin"], motion["joints"]["pelvis"]) == (60, "given", "Hips")
    assert (document["name"], document["overlays"]) == ("key", 2)
    assert result.exit_code == 1
    assert "b.bvh" in result.stderr


def test_a_wrong_option_is_wrong_usage(tmp_path):
    assert inspect(saved(tmp_path / "a.bvh", bvh()), "--up", "north").exit_code == 2


def test_it_names_or_counts_what_it_passes_over(tmp_path):
    for name in ("a.bvh", "b.pkl", "c.mp4", "d.MP4"):
        saved(tmp_path / name, bvh())
    result = inspect(tmp_path)
    assert result.exit_code == 0
    assert "b.pkl was passed over: it is a pickle" in result.stderr
    assert "passed over: 2 .mp4" in result.stderr
