"""Fit an audited log's features, and audit its judges."""

from dataclasses import replace

import numpy as np
import pandas as pd

from featurechoice.analysis.audit.judging import audit_judges, choices_to_audit
from featurechoice.analysis.audit.result import Audit
from featurechoice.analysis.overall.fitting import Overall, covariates_of, with_choices
from featurechoice.analysis.overall.order import order_of
from featurechoice.data.logs.columns import BLIND
from featurechoice.data.verdicts import build_verdicts, feature_columns
from featurechoice.inference.options import FitOptions
from featurechoice.pipeline.inputs import Inputs


def audit_inputs(inputs: Inputs, options: FitOptions) -> tuple[Overall, Audit]:
    table = choices_to_audit(inputs.verdicts)
    blind = table.get(BLIND, pd.Series(0, table.index)) == 1
    # A position effect that the verdicts cannot have, or cannot show, would swallow the systems' difference.
    if options.winner is None and (
        blind.any() or not order_of(table, covariates_of(inputs.items, table)).identified
    ):
        options = replace(options, winner="0")
    fit = replace(inputs, verdicts=_independent(inputs.verdicts)).fit(options)
    return audit_judges(fit, table, _stated(inputs, table, blind))


def _independent(verdicts: pd.DataFrame) -> pd.DataFrame:
    """The comparisons that were read, with a pair's blind description counted once."""
    features = feature_columns(verdicts)
    if not verdicts[features].abs().eq(1).any(axis=None):
        return verdicts.drop(columns=features)
    read = verdicts[verdicts[features].notna().any(axis="columns")]
    blind = read[read.get(BLIND, pd.Series(0, read.index)) == 1]
    pairs = pd.DataFrame(np.sort(blind[["first", "second"]].to_numpy(object), axis=1), blind.index)
    return read.drop(pairs.index[pairs.duplicated()]).reset_index(drop=True)


def _stated(inputs: Inputs, table: pd.DataFrame, blind: pd.Series) -> pd.DataFrame:
    """The verdicts as the judge's own reasons give them."""
    own = table[feature_columns(table)].mask(blind, axis=0)
    if not (blind.any() and inputs.rationales and inputs.codebook):
        return own
    records = [record.model_copy(update={"differences": record.stated}) for record in inputs.rationales]
    stated = with_choices(build_verdicts(records, inputs.codebook))
    pairs = ["first", "second"]
    return own.fillna(stated[feature_columns(stated)]) if stated[pairs].equals(table[pairs]) else own
