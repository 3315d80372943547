"""Classifiers in which different techniques each solve one part."""

from synoro.hybrid.clustered import ClusterClassifier
from synoro.hybrid.evolved_network import EvolvedNetworkClassifier
from synoro.hybrid.neuro_fuzzy import NeuroFuzzyClassifier
from synoro.hybrid.search import EvolutionarySearchCV
from synoro.hybrid.selected import SelectedEnsemble
from synoro.hybrid.sequential import SequentialClassifier
from synoro.hybrid.space import Layers, Range

__all__ = [
    "ClusterClassifier",
    "EvolutionarySearchCV",
    "EvolvedNetworkClassifier",
    "Layers",
    "NeuroFuzzyClassifier",
    "Range",
    "SelectedEnsemble",
    "SequentialClassifier",
]
