"""Choosing among models: the default field, paired tests, and the verdict."""

from synoro.comparison.compare import compare
from synoro.comparison.result import Comparison

__all__ = ["Comparison", "compare"]
