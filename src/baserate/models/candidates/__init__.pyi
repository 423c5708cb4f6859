from .catalogue import LEARNERS as LEARNERS
from .catalogue import REMEDIES as REMEDIES
from .catalogue import Recipe as Recipe
from .classifier import CandidateClassifier as CandidateClassifier
from .classifier import build_candidate as build_candidate
