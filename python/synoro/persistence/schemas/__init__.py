"""The schema of every class that a model file can hold, in one module per package. Loading builds no other class."""

from synoro.persistence.schemas import (
    bayes,
    comparison,
    ensemble,
    hybrid,
    imbalance,
    linear,
    neighbors,
    neural,
    scikit_learn,
    svm,
    tables,
    tree,
    validation,
)

_MODULES = (
    bayes,
    comparison,
    ensemble,
    hybrid,
    imbalance,
    linear,
    neighbors,
    neural,
    scikit_learn,
    svm,
    tables,
    tree,
    validation,
)
SCHEMAS = {schema.tag: schema for module in _MODULES for schema in module.SCHEMAS}
SCHEMAS_BY_CLASS = {schema.cls: schema for schema in SCHEMAS.values()}
