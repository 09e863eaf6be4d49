"""Naming actions: training on a collection's labels, then classifying, annotating and watching."""

from mwes.recognition.answers import annotate, classify
from mwes.recognition.live import watch
from mwes.recognition.models import train

__all__ = ["annotate", "classify", "train", "watch"]
