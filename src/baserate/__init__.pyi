from . import datasets as datasets
from . import decisions as decisions
from . import evidence as evidence
from . import metrics as metrics
from . import models as models
from . import neighbors as neighbors
from . import sampling as sampling
from . import stats as stats
from . import tables as tables
from .decisions import Capacity as Capacity
from .decisions import Costs as Costs
from .decisions import Objective as Objective
from .errors import BaserateWarning as BaserateWarning
from .errors import InputError as InputError
from .models import RareEventClassifier as RareEventClassifier
from .report import Report as Report
from .stats import Estimate as Estimate
from .workflow.audit import audit as audit
from .workflow.challenge import ChallengeSet as ChallengeSet
from .workflow.compare import compare as compare
from .workflow.evaluate import evaluate as evaluate
from .workflow.fit import fit as fit
from .workflow.model import Model as Model
from .workflow.model import load as load
from .workflow.monitor import monitor as monitor
from .workflow.resample.command import resample as resample

__version__: str
