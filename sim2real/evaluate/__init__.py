"""Judges exported policies in the CPU runtime. It does not import torch."""

from sim2real.evaluate.bench import Bench, EvalConfig, Trace
from sim2real.evaluate.scorecard import evaluate
from sim2real.evaluate.trained import task_settings

__all__ = ["Bench", "EvalConfig", "Trace", "evaluate", "task_settings"]
