"""Support vector machines and their kernels."""

from synoro.svm.classifiers import SVC, NuSVC
from synoro.svm.kernels import kernel_matrix
from synoro.svm.one_class import OneClassSVM
from synoro.svm.regressors import SVR, NuSVR

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM", "kernel_matrix"]
