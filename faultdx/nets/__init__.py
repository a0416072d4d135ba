"""Plain torch modules, built from an input shape and a number of classes."""

from faultdx.nets.convnet import ConvNet
from faultdx.nets.perceptron import Perceptron

# A saved model may name these, and nothing else of this package.
__all__ = [
    "ConvNet",
    "Perceptron",
]
