"""`rules()` for a classifier that changes the decisions of a tree or a fuzzy system."""

from typing import Any

from sklearn.utils.metaestimators import available_if

from synoro._utils.introspection import get_final_estimator, has_rules
from synoro.ensemble.wrapper import Wrapper


class DelegatedRulesMixin(Wrapper):
    @available_if(has_rules)
    def rules(self, *args: Any, **kwargs: Any) -> Any:
        """The rules of the wrapped model, with this classifier's predictions. It takes that model's arguments."""
        self._require_fit()
        return get_final_estimator(self)._build_rules(self, *args, **kwargs)
