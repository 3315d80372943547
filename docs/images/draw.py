"""Redraws the docs' plots: runs each page's examples, and saves its figures under the names that it shows."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

for page in Path(__file__).resolve().parent.parent.glob("*.md"):
    text = page.read_text(encoding="utf-8")
    if images := re.findall(r"\]\((images/(?!report)\S+\.png)\)", text):
        exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
        for number, image in zip(plt.get_fignums(), images, strict=True):
            plt.figure(number).savefig(page.parent / image, dpi=80)
        plt.close("all")
