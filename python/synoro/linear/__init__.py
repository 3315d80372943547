"""Least squares and logistic regression, with inference."""

from synoro.linear.logistic import LogisticRegression
from synoro.linear.logit import Logit
from synoro.linear.nested import nested_test
from synoro.linear.regression import LinearRegression, PolynomialRegression

__all__ = ["LinearRegression", "LogisticRegression", "Logit", "PolynomialRegression", "nested_test"]
