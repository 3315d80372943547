"""Saving and loading model files."""

from synoro.persistence.models import load, save

__all__ = ["load", "save"]
