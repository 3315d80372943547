"""Private helpers that the estimators and the validation tools share."""
