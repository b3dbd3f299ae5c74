"""Judges exported policies in the CPU runtime. It does not import torch."""

from sim2real.evaluate.bench import Bench, EvalConfig, Trace
from sim2real.evaluate.scorecard import evaluate

__all__ = ["Bench", "EvalConfig", "Trace", "evaluate"]
