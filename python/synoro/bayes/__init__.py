"""Naive Bayes, and Bayesian networks that extend it."""

from synoro.bayes.estimator import NaiveBayes

__all__ = ["NaiveBayes"]
