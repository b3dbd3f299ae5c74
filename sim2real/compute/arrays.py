"""Array helpers that work on NumPy arrays and, unchanged, on the symbolic ones of a trace."""

from typing import Any

import numpy as np


def copies(nominal: np.ndarray, like: Any) -> np.ndarray:
    """A copy of `nominal` for each row of `like`, as an array that can take the values of `like`."""
    return np.zeros_like(like, float, shape=(len(like), *nominal.shape)) + nominal


def quaternion_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of (w, x, y, z) quaternions, (n, 4) or (4,): the rotation `b`, and then `a`."""
    (w, x, y, z), (s, i, j, k) = a.T, b.T
    parts = [w * s - x * i - y * j - z * k, w * i + x * s + y * k - z * j, w * j - x * k + y * s + z * i]
    return np.stack([*parts, w * k + x * j - y * i + z * s], axis=1)
