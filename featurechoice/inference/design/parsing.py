"""A formula's terms, with the limits that keep a short formula from taking long or filling the memory."""

import math
import re
from dataclasses import dataclass
from typing import Any

import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Factor, Term

from featurechoice.data.limits import check_limit
from featurechoice.errors import InputError
from featurechoice.inference.design.expressions import Expression, width

MAX_CHARACTERS = 2_000
MAX_TERMS = 1_000
MAX_CROSSED = 5
MAX_COLUMNS = 1_000
MAX_CELLS = 200_000_000

_FEATURE = {"feature", "C(feature)"}
_MARKERS = {*_FEATURE, "position"}
_FEWER = "Use fewer terms or categories."


@dataclass(frozen=True)
class Parsed:
    """The terms without `feature`, each with whether it was crossed with it, and their factors by name.

    formulaic only looks these factors up, in what `evaluate` returns.
    """

    per_feature: dict[Term, bool]
    expressions: dict[str, Expression]

    @property
    def variables(self) -> frozenset[str]:
        return frozenset().union(*map(self.variables_of, self.per_feature))

    def variables_of(self, term: Term) -> frozenset[str]:
        return frozenset().union(*(self.expressions[name].variables for name in self._names(term)))

    def evaluate(self, rows: pd.DataFrame) -> dict[str, Any]:
        """Each factor's values, unless the model matrix would be too large."""
        values: dict[str, Any] = {}
        widths, total = {}, 0
        for term in self.per_feature:
            for name in set(self._names(term)) - set(values):
                values[name] = self.expressions[name](rows)
                widths[name] = width(values[name])
            total += math.prod(widths[name] for name in self._names(term))
            check_limit(total, MAX_COLUMNS, f"The formula's columns, up to the term {term}", _FEWER)
            check_limit(total * len(rows), MAX_CELLS, "The formula's columns times the rows", _FEWER)
        return values

    def _names(self, term: Term) -> list[str]:
        return [factor.expr for factor in term.factors if factor.expr in self.expressions]


def parse(formula: str) -> Parsed:
    check_limit(len(formula), MAX_CHARACTERS, "Characters in a formula", "Make columns of its parts.")
    # A name in back quotes may hold anything, so the parsers see a placeholder.
    places = {name: f"_quoted{n}_" for n, name in enumerate(re.findall("`([^`]+)`", formula))}
    quoted = {place: name for name, place in places.items()}
    plain = re.sub("`([^`]+)`", lambda found: places[found[1]], formula)
    _expansion(DefaultFormulaParser().get_ast(plain))
    terms = Formula(plain)
    if not isinstance(terms, SimpleFormula):
        raise InputError(f"Write only the terms of the formula {formula!r}, without '~' or '|'.")
    expressions: dict[str, Expression] = {}

    def by_name(factor: Factor) -> Factor:
        if factor.eval_method is Factor.EvalMethod.LITERAL:
            return factor
        code = factor.expr
        name = quoted.get(code) or re.sub(r"_quoted\d+_", lambda found: f"`{quoted[found[0]]}`", code)
        is_name = factor.eval_method is Factor.EvalMethod.LOOKUP
        expressions[name] = Expression(code, quoted, is_name=is_name)
        return Factor(name, eval_method="lookup")

    per_feature: dict[Term, bool] = {}
    for term in terms:
        factors = [by_name(factor) for factor in term.factors if factor.expr not in _MARKERS]
        check_limit(len(factors), MAX_CROSSED, "Factors crossed in one term of a formula", "Cross fewer.")
        base = Term(factors or [Factor("1", eval_method="literal")])
        per_feature[base] = per_feature.get(base, False) or any(f.expr in _FEATURE for f in term.factors)
    return Parsed(per_feature, expressions)


def _expansion(node: Any) -> int:
    """How many terms formulaic will write out for this part, as `a*b*c` gives seven."""
    if not isinstance(node, ASTNode):
        return 1
    sizes, symbol = [_expansion(part) for part in node.args], node.operator.symbol
    if symbol in ("**", "^"):
        power = getattr(node.args[1], "token", "")
        if power not in map(str, range(1, MAX_CROSSED + 1)):
            raise ValueError(
                f"{symbol} crosses terms, 1 to {MAX_CROSSED} at a time. For a power, write I(x**2)"
            )
        size = sizes[0] ** int(power)
    else:
        size = {"*": sum(sizes) + math.prod(sizes), ":": math.prod(sizes)}.get(symbol, sum(sizes))
    check_limit(size, MAX_TERMS, "Terms that a formula expands to", _FEWER)
    return size
