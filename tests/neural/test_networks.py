"""Loading a pretrained image network."""

import json
import pickle
import shutil

import numpy as np
import pytest

from mwes.errors import NotFoundError, ReadError
from tests.samples import action

pytestmark = pytest.mark.usefixtures("torch")

NETWORK = "timm/resnet18.a1_in1k"


@pytest.fixture
def folder(tmp_path):
    from huggingface_hub import hf_hub_download

    (tmp_path / "network").mkdir()
    for file in ("config.json", "model.safetensors"):
        shutil.copy(hf_hub_download(NETWORK, file), tmp_path / "network" / file)
    return tmp_path / "network"


def test_the_network_sees_in_a_flower_what_timm_s_does():
    """The figures are those of timm 1.0.32, with the same weights and picture."""
    from sklearn.datasets import load_sample_image

    from mwes.neural.resnet import STAGES, ResNet, first_stages, pretrained
    from mwes.neural.training import array, restored, tensor

    weights, mean, spread = pretrained(NETWORK)
    body = first_stages(weights, STAGES)
    image = (load_sample_image("flower.jpg")[::2, 106:534:2] / 255 - mean) / spread
    maps = array(restored(lambda: ResNet(body), body)(tensor(image.transpose(2, 0, 1)[None])))
    assert maps.shape == (1, 512, 7, 7)
    logits = weights["fc.weight"] @ maps.mean(axis=(0, 2, 3)) + weights["fc.bias"]
    assert np.argsort(-logits)[:3].tolist() == [599, 309, 985]  # honeycomb, bee, daisy
    assert logits.max() == pytest.approx(1.0115, abs=0.05)


def test_a_folder_gives_the_same_model_which_then_needs_no_folder(learned, folder):
    kick = action("kick", 77)
    from_hub = learned.classify(kick, method="motion-image")
    learned.train("motion-image", jobs=["classify"], network=folder, fine_tune=False)
    shutil.rmtree(folder)
    assert learned.classify(kick, method="motion-image") == from_hub


def test_pickled_weights_are_never_read(folder):
    from mwes.neural.resnet import pretrained

    (folder / "model.safetensors").unlink()
    (folder / "pytorch_model.bin").write_bytes(pickle.dumps({}))
    with pytest.raises(NotFoundError, match=r"has no model\.safetensors"):
        pretrained(str(folder))


@pytest.mark.parametrize("damage", ["cut", "other weights", "no json", "a list", "architecture"])
def test_a_damaged_network_is_named(folder, damage):
    from safetensors.numpy import save

    from mwes.neural.resnet import pretrained

    file, content = {
        "cut": ("model.safetensors", (folder / "model.safetensors").read_bytes()[:50_000]),
        "other weights": ("model.safetensors", save({"conv1.weight": np.zeros((8, 3, 7, 7), np.float32)})),
        "no json": ("config.json", b"<html>"),
        "a list": ("config.json", b"[]"),
        "architecture": ("config.json", json.dumps({"architecture": "vit_base_patch16_224"}).encode()),
    }[damage]
    (folder / file).write_bytes(content)
    with pytest.raises(ReadError, match="one of timm's resnet18" if damage == "architecture" else "damaged"):
        pretrained(str(folder))


def test_a_missing_folder_is_named(tmp_path):
    """No name on the hub looks like this, so the client asks nobody."""
    from mwes.neural.resnet import pretrained

    with pytest.raises(NotFoundError, match="is no folder"):
        pretrained(str(tmp_path / "no" / "such"))
