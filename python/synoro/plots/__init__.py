"""Drawing from plain arrays. Each function draws on `ax`, or on a new figure, and returns the axes."""

from synoro.plots.charts import Line, count_grid, effects, grid, interval_dots, lines, points
from synoro.plots.diagram import Box, diagram

__all__ = ["Box", "Line", "count_grid", "diagram", "effects", "grid", "interval_dots", "lines", "points"]
