"""The method `motion-image`: a motion's picture through a pretrained image network."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from more_itertools import chunked
from torch import nn
from torch.nn import functional

from mwes.errors import MismatchError, UsageError
from mwes.motion import Floats
from mwes.neural import courses
from mwes.neural.inputs import sampled
from mwes.neural.networks import Weights, array, restored, tensor, weights_of
from mwes.neural.picture import pictures
from mwes.neural.pretrained import pretrained
from mwes.neural.resnet import STAGES, ResNet, first_stages
from mwes.neural.training import fit
from mwes.recognition.examples import Examples
from mwes.recognition.methods import choose
from mwes.recognition.parts import Part
from mwes.recognition.protocol import Method, Options
from mwes.recognition.series import Series

_HEIGHT, _FRAMES = 64, 32  # pixels
_GRID = (4, 2)  # The network's maps are averaged over so many bands of joints and spans of time.
_HIDDEN = 256  # features, after fine-tuning
_IMAGES_AT_ONCE = 64
_DROPOUT = 0.3
_RATE = 2e-3


@dataclasses.dataclass(frozen=True, eq=False)
class MotionImage(Part):
    """The network's weights are all here, so the hub is needed only for training."""

    mean: Floats  # (3,): of each colour
    spread: Floats  # (3,)
    resnet: Weights
    hidden: Weights  # of the layer that fine-tuning adds; else empty

    def describe(self, clips: Sequence[Series]) -> Floats:
        """(clips, features), of unit length."""
        features = []
        for batch in chunked(clips, _IMAGES_AT_ONCE):
            images = tensor(self.images(sampled(batch, _FRAMES)))
            with torch.no_grad():
                features.append(array(functional.normalize(self._network(images))))
        return np.concatenate(features)

    def images(self, poses: Floats) -> Floats:
        """(clips, 3, joints, frames), as the network takes them."""
        return ((pictures(poses) - self.mean) / self.spread).transpose(0, 3, 1, 2)

    def network(self) -> nn.Sequential:
        """From `images` to features."""
        network = nn.Sequential(nn.Upsample((_HEIGHT, _FRAMES)))
        network.add_module("resnet", restored(lambda: ResNet(self.resnet), self.resnet))
        network.add_module("pool", nn.Sequential(nn.AdaptiveAvgPool2d(_GRID), nn.Flatten()))
        if self.hidden:
            inputs = self.hidden["1.weight"].shape[1]
            network.add_module("hidden", restored(lambda: _hidden_layer(inputs), self.hidden))
        return nn.utils.convert_conv2d_weight_memory_format(network, torch.channels_last)

    @functools.cached_property
    def _network(self) -> nn.Sequential:
        return self.network()


def _hidden_layer(inputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(inputs, _HIDDEN), nn.LayerNorm(_HIDDEN), nn.ReLU())


def train_extractor(examples: Examples, options: Options) -> MotionImage:
    if examples.takes[0].series.words is not None:
        raise MismatchError("a motion image needs poses, but this collection holds motion words alone")
    if not 1 <= options["stages"] <= STAGES:
        raise UsageError(f"stages must be from 1 to {STAGES}, not {options['stages']}")

    def train() -> MotionImage:
        weights, mean, spread = pretrained(options["network"])
        extractor = MotionImage(mean, spread, first_stages(weights, options["stages"]), {})
        return _fine_tuned(extractor, examples, options) if options["fine_tune"] else extractor

    return examples.memoize(("motion-image", *sorted(options.items())), train)


def _fine_tuned(extractor: MotionImage, examples: Examples, options: Options) -> MotionImage:
    """It learns to classify through two new layers, of which the last is then dropped."""

    def build(images: Floats) -> nn.Sequential:
        network = extractor.network()
        network.add_module("hidden", _hidden_layer(network(tensor(images[:1])).shape[1]))
        return network.append(nn.Linear(_HIDDEN, len(examples.classes)))

    course = courses.classifying(
        examples, _FRAMES, lambda poses, _: extractor.images(poses), options["mirror"], _RATE
    )
    network = fit(build, course, options)
    resnet, hidden = (weights_of(network.get_submodule(name)) for name in ("resnet", "hidden"))
    return dataclasses.replace(extractor, resnet=resnet, hidden=hidden)


def _feeding(method: str, job: str) -> Callable[[Examples, Options], Any]:
    """One of the tutorial's methods, on these features."""
    return lambda examples, options: choose(method, {**options, "features": "motion-image"}).fit(
        job, examples
    )


METHOD = Method(
    {
        "classify": _feeding("knn-wd", "classify"),
        "annotate": _feeding("segments", "annotate"),
        "describe": train_extractor,
    },
    {
        "network": "timm/resnet18.a1_in1k",
        "stages": 2,
        "fine_tune": True,
        "steps": 450,
        "seed": 0,
        "mirror": False,
    },
)
