"""The design of a wide sparse table: only the columns that have a stored value."""

from dataclasses import dataclass

from synoro.linear.terms import Places, Terms
from synoro.tables import Table
from synoro.tables._stored_columns import find_stored_columns, select_columns
from synoro.tables.rows import FILL_GAPS


@dataclass(eq=False)
class StoredTerms(Terms):
    """An empty column's coefficient is zero under any penalty, and in the least-norm solution."""

    columns: Places

    @property
    def names(self) -> list[str]:
        return [self.schema.name(column) for column in self.columns.tolist()]

    @property
    def factors(self) -> list[tuple[int, ...]]:
        return [(column,) for column in self.columns.tolist()]

    @property
    def are_native(self) -> bool:
        return False

    def get_public_names(self) -> list[str]:
        return [self.schema.name(column) for column in range(self.schema.width)]

    def code(self, native: Table) -> Table:
        self.schema.check_values(native, FILL_GAPS)
        return select_columns(native, self.columns)


def drop_empty_columns(terms: Terms, native: Table) -> Terms:
    """`terms` unchanged, unless the table is sparse and wide."""
    columns = find_stored_columns(native)
    if columns is None:
        return terms
    return StoredTerms(terms.schema, terms.shares, terms.references, terms.output_schema, columns)
