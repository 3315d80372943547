"""How hard a comparison works, by the size of its table."""

from typing import NamedTuple

MOST_COMPARED_ROWS = 50_000
MOST_SVM_ROWS = 200_000
_LARGE = 10_000
_SMALL = 300
_TUNING_ROWS = 3000


class Effort(NamedTuple):
    rows: int  # in the whole table

    @property
    def folds(self) -> int | None:
        """None is ten, or as many as a tiny table allows."""
        return 5 if self.is_large else None

    @property
    def repeats(self) -> int:
        return 3 if self.rows <= _SMALL else 1

    @property
    def is_large(self) -> bool:
        return self.rows > _LARGE

    @property
    def tuning_rows(self) -> int:
        return _TUNING_ROWS

    @property
    def trees(self) -> int:
        return 100 if self.is_large else 200

    @property
    def has_svm(self) -> bool:
        return self.rows <= MOST_SVM_ROWS

    def notes(self, compared: int) -> list[str]:
        """What the default field does to save time."""
        savings = {
            f"the models are compared on a sample of {compared:,} rows": self.rows > compared,
            f"the SVM and k-NN are tuned on at most {_TUNING_ROWS:,} training rows": self.rows > _TUNING_ROWS,
            f"forests have {self.trees} trees": self.is_large,
            "the SVM runs only if asked for by name, as its final fit could take hours": not self.has_svm,
        }
        made = [saving for saving, applies in savings.items() if applies]
        return [f"To save time on {self.rows:,} rows, {'; '.join(made)}."] if made else []
