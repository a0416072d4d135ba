"""A fitted model: what it is made of, how it is stored, and how it judges a recording."""

from faultdx.diagnoser.design import Design
from faultdx.diagnoser.files import load, save
from faultdx.diagnoser.model import Diagnoser, Diagnosis

__all__ = ["Design", "Diagnoser", "Diagnosis", "load", "save"]
