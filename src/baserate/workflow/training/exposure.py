"""What a fit with `--exposure` found about it."""

import polars as pl

from baserate.evidence.validation.exposure import ExposureFindings, exposure_findings
from baserate.models.inference.predictor import PlainPredictor
from baserate.stats import Estimate
from baserate.workflow.measurement import Measurement


def measure_exposure(measured: Measurement, predictor: PlainPredictor) -> ExposureFindings | None:
    if (exposure := predictor.exposure) is None:
        return None
    sample, power, reach = measured.sample, exposure.power, 1.96 * exposure.power_error
    names = dict.fromkeys([exposure.name, *sample.role_table.by])
    columns = pl.DataFrame([sample.rows[name].gather(measured.tested) for name in names])
    estimate = Estimate(power, power - reach, power + reach, "cluster-robust Wald")
    return exposure_findings(measured.ranking, columns, exposure.offset, estimate)
