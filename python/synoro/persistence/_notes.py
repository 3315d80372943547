"""The command line's notes in a model file."""

from typing import Any

from synoro.io._options import parse_reading_record


def read_notes(stored: dict[str, Any], version: int) -> dict[str, Any]:
    """Migrate the notes to the current version, and validate the record of how the training file was read."""
    notes = {**stored}
    if "reading" in notes:
        if version == 1:
            notes["reading"] = _migrate_reading_from_version_1(notes["reading"])
        parse_reading_record(notes["reading"])
    return notes


def _migrate_reading_from_version_1(reading: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has one decimal separator for the file, and describes only the columns that have a unit."""
    decimal = reading.get("decimal")
    units = reading.get("units") or {}
    columns = {name: {"type": "number", "decimal": decimal, "unit": unit} for name, unit in units.items()}
    return {"missing": reading.get("missing") or None, "decimal": decimal, "columns": columns}
