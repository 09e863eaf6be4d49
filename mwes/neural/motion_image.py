"""The method `motion-image`: a motion's picture through a pretrained image network."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
import torch
from more_itertools import chunked
from torch import nn
from torch.nn import functional

from mwes.errors import MismatchError
from mwes.methods import Method
from mwes.motion import Floats
from mwes.neural import tasks
from mwes.neural.inputs import pictures, sampled
from mwes.neural.resnet import ResNet, first_stages, pretrained
from mwes.neural.training import Weights, array, restored, tensor, train, weights_of
from mwes.recognition.examples import Examples
from mwes.recognition.saving import Saved
from mwes.recognition.series import Series


@dataclasses.dataclass(frozen=True)
class ImageParameters:
    """Stored models depend on all but the last two."""

    height: int = 64  # pixels
    frames: int = 32
    grid: tuple[int, int] = (
        4,
        2,
    )  # The network's maps are averaged over so many bands of joints and of time.
    hidden: int = 256  # features, after fine-tuning
    dropout: float = 0.3
    rate: float = 2e-3  # of learning


PARAMETERS = ImageParameters()

_IMAGES_AT_ONCE = 64


@dataclasses.dataclass(frozen=True, eq=False)
class MotionImage(Saved, tags="MotionImage: mean spread resnet hidden"):
    """The network's weights are all here, so the hub is needed only for training."""

    mean: Floats  # (3,): of each colour
    spread: Floats  # (3,)
    resnet: Weights
    hidden: Weights  # of the layer that fine-tuning adds; else empty

    def describe(self, clips: Sequence[Series]) -> Floats:
        """(clips, features), of unit length."""
        features = []
        for batch in chunked(clips, _IMAGES_AT_ONCE):
            images = tensor(self.images(sampled(batch, PARAMETERS.frames)))
            with torch.no_grad():
                features.append(array(functional.normalize(self._network(images))))
        return np.concatenate(features)

    def images(self, poses: Floats) -> Floats:
        """(clips, 3, joints, frames), as the network takes them."""
        return ((pictures(poses) - self.mean) / self.spread).transpose(0, 3, 1, 2)

    def network(self) -> nn.Sequential:
        """From `images` to features."""
        network = nn.Sequential(nn.Upsample((PARAMETERS.height, PARAMETERS.frames)))
        network.add_module("resnet", restored(lambda: ResNet(self.resnet), self.resnet))
        network.add_module("pool", nn.Sequential(nn.AdaptiveAvgPool2d(PARAMETERS.grid), nn.Flatten()))
        if self.hidden:
            inputs = self.hidden["1.weight"].shape[1]
            network.add_module("hidden", restored(lambda: _hidden_layer(inputs), self.hidden))
        return nn.utils.convert_conv2d_weight_memory_format(network, torch.channels_last)

    @functools.cached_property
    def _network(self) -> nn.Sequential:
        return self.network()


def _hidden_layer(inputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Dropout(PARAMETERS.dropout),
        nn.Linear(inputs, PARAMETERS.hidden),
        nn.LayerNorm(PARAMETERS.hidden),
        nn.ReLU(),
    )


def fit(examples: Examples, method: Method) -> MotionImage:
    if examples.recordings[0].series.words is not None:
        raise MismatchError("a motion image needs poses, but this collection holds motion words alone")

    def made() -> MotionImage:
        weights, mean, spread = pretrained(method.network)
        extractor = MotionImage(mean, spread, first_stages(weights, method.stages), {})
        return _fine_tuned(extractor, examples, method) if method.fine_tune else extractor

    return examples.memoize(method, made)


def _fine_tuned(extractor: MotionImage, examples: Examples, method: Method) -> MotionImage:
    """It learns to classify through two new layers, of which the last is then dropped."""

    def build(images: Floats) -> nn.Sequential:
        network = extractor.network()
        network.add_module("hidden", _hidden_layer(network(tensor(images[:1])).shape[1]))
        return network.append(nn.Linear(PARAMETERS.hidden, len(examples.classes)))

    task = tasks.classifying(
        examples, PARAMETERS.frames, lambda poses, _: extractor.images(poses), method.mirror, PARAMETERS.rate
    )
    network = train(build, task, method)
    resnet, hidden = (weights_of(network.get_submodule(name)) for name in ("resnet", "hidden"))
    return dataclasses.replace(extractor, resnet=resnet, hidden=hidden)
