"""Naming actions: training on a collection's labels, then classifying, annotating and watching."""

from mwes.analysis.recognition.answers import annotate, classify
from mwes.analysis.recognition.live import watch
from mwes.analysis.recognition.models import train

__all__ = ["annotate", "classify", "train", "watch"]
