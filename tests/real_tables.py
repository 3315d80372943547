"""Readers for the real data under SYNORO_DATA."""

import re

import numpy as np
import synoro as sy

NIST = {"Norris": 1, "Pontius": 2, "NoInt1": 1, "NoInt2": 1, "Filip": 10, "Longley": 1}
NIST |= {f"Wampler{number}": 5 for number in range(1, 6)}


def nist(data, name):
    """`X`, `y`, the certified coefficients and standard errors, and the certified r²."""
    lines = (data / "nist" / f"{name}.dat").read_text().splitlines()
    certified = np.array([line.split()[1:] for line in lines[:60] if re.match(r"\s*B\d+\s+\S+\s+\S+\s*$", line)], float)
    [r2] = (float(line.split()[1]) for line in lines if "R-Squared" in line)
    rows = np.loadtxt(lines[60:])
    return rows[:, 1:], rows[:, 0], *certified.T, r2


def german_credit(data):
    """Nominal columns are categorical, with the levels that the file declares."""
    table = sy.read_table(data / "files/arff/credit-g.arff")
    return table.drop(columns="class"), table["class"].astype(str)
