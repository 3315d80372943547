"""Boxes joined by arrows, in layers: a tree, or a network."""

from collections.abc import Sequence
from textwrap import wrap
from typing import Any, NamedTuple

import numpy as np

from synoro.plots.charts import plain_text

_LINE_LENGTH = 22


class Box(NamedTuple):
    lines: Sequence[str]
    parents: Sequence[int]  # places among the boxes, which come in depth-first order
    depth: int
    colour: int = 0
    strength: float = 0.3


def diagram(ax: Any, boxes: Sequence[Box]) -> Any:
    """Each box lies above the middle of those whose first parent it is."""
    import matplotlib.pyplot as plt
    from matplotlib.colors import to_rgb

    children: list[list[int]] = [[] for _ in boxes]
    for at, box in enumerate(boxes):
        for parent in box.parents[:1]:
            children[parent].append(at)
    across = np.cumsum([not own for own in children], dtype=float)
    for at in reversed(range(len(boxes))):
        across[at] = across[children[at]].mean() if children[at] else across[at]
    width, height = across.max(), 1 + max(box.depth for box in boxes)
    if ax is None:
        ax = plt.subplots(figsize=(min(1 + 1.55 * width, 100), min(0.3 + 1.2 * height, 60)), layout="constrained")[1]
    drawn = []
    for box, x in zip(boxes, across, strict=True):
        face = 1 - (1 - np.array(to_rgb(f"C{box.colour % 10}"))) * (0.05 + 0.5 * box.strength)
        text = "\n".join(
            part for line in box.lines for part in wrap(plain_text(line), _LINE_LENGTH, max_lines=3) or [""]
        )
        frame = {"boxstyle": "round", "facecolor": face, "edgecolor": "grey"}
        drawn.append(ax.text(x, -box.depth, text, ha="center", va="center", size=8, bbox=frame, zorder=3))
    for box, text in zip(boxes, drawn, strict=True):
        for parent in (drawn[at] for at in box.parents):
            ends = {"patchA": parent.get_bbox_patch(), "patchB": text.get_bbox_patch()}
            ax.annotate(
                "",
                text.get_position(),
                parent.get_position(),
                zorder=4,
                arrowprops={"arrowstyle": "->", "color": "grey", **ends},
            )
    ax.set(xlim=(0.4, width + 0.6), ylim=(0.5 - height, 0.5))
    ax.axis("off")
    return ax
