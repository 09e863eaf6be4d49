"""The methods that need no PyTorch."""

from functools import partial

from mwes.recognition import annotator, classifier, confusion, descriptors, neighbours, segments
from mwes.recognition.protocol import Method

_FEATURES = {"features": "default"}
_NEAREST = partial(neighbours.fit, "knn")

_METHODS = {
    "default": Method(
        {
            "classify": classifier.fit,
            "annotate": annotator.fit_annotator,
            "watch": annotator.fit_watcher,
            "describe": descriptors.fit,
        },
        {},
    ),
    "1nn": Method({"classify": _NEAREST}, _FEATURES),
    **{
        vote: Method({"classify": partial(neighbours.fit, vote)}, {**_FEATURES, "k": 4})
        for vote in neighbours.VOTES
    },
    "confusion": Method({"classify": confusion.fit}, {**_FEATURES, "k": 15}),
    "segments": Method({"classify": _NEAREST, "annotate": segments.fit}, {**_FEATURES, "elasticity": 0.2}),
}


def method(name: str) -> Method:
    return _METHODS[name]
