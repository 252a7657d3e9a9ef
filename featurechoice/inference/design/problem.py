"""What the channels declare, gathered into the arrays that both backends take."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from featurechoice.errors import InputError
from featurechoice.inference.design.tables import Tables
from featurechoice.inference.options import FitOptions
from featurechoice.model import priors
from featurechoice.model.channels.base import VAGUE, Channel, Observations, Parameter, Terms
from featurechoice.model.channels.citation import ASKED, Citation
from featurechoice.model.channels.rating import Rating
from featurechoice.model.channels.winner import Winner
from featurechoice.model.density import Density, Pairs, Part, Priors, Seen, Slot, Texts
from featurechoice.model.numerics import log_two_cosh

_LEAST_TO_SHARE = 3  # rated features, from which a general impression can be told from each one's own part


class Row(NamedTuple):
    """A row of the parameter matrix."""

    owner: str
    label: str
    shared: bool
    scale: float
    note: str
    vague: bool

    @property
    def key(self) -> str:
        return f"{self.owner}:{self.label}"


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything that a backend needs. Arrays with a feature axis have it last."""

    tables: Tables
    density: Density
    rows: tuple[Row, ...]
    priors: Priors
    start: np.ndarray  # (T, K)
    pairs: Pairs
    readings: tuple[Seen, ...]  # one for each of `Density.texts`
    read: tuple[np.ndarray, ...]  # the text in each of their rows
    texts: Texts

    @property
    def options(self) -> FitOptions:
        return self.tables.options

    @property
    def exact(self) -> bool:
        """Whether the optimiser treats the scores as points, which is the paper's penalised likelihood."""
        return self.options.fixed_ridge is not None and not self.tables.linked

    @property
    def keys(self) -> list[str]:
        return [row.key for row in self.rows]

    @property
    def scales(self) -> np.ndarray:
        """(T, 1) what turns the parameters into the covariates' own units, by division."""
        return np.array([row.scale for row in self.rows]).reshape(-1, 1)

    @property
    def term_matrix(self) -> np.ndarray:
        """(n, T): times the parameters, it gives the scores' prior mean."""
        matrix = np.zeros((len(self.tables.ids), len(self.rows)))
        for slot in self.density.slots:
            if slot.owner == priors.TERMS and slot.name in self.texts.terms:
                matrix[:, slot.rows] = self.texts.terms[slot.name]
        return matrix

    def row(self, owner: str, label: str) -> int | None:
        return next((i for i, row in enumerate(self.rows) if (row.owner, row.label) == (owner, label)), None)

    def without(self, held: np.ndarray) -> Self:
        """The same problem, blind to some comparisons."""
        seen = tuple(s._replace(counted=s.counted & ~held[:, None]) for s in self.pairs.seen)
        return replace(self, pairs=self.pairs._replace(seen=seen))


def channels_of(options: FitOptions) -> tuple[Channel, ...]:
    """The user's channels, or the built-in ones that the options ask for."""
    if options.channels is not None:
        return tuple(options.channels)
    citation = Citation(options.citation_function or log_two_cosh, reads_total=options.fixed_ridge is None)
    return (Winner(), Rating()) if options.winner_only else (citation, Winner(), Rating())


def build_problem(tables: Tables, *, only: str | None = None) -> Problem:
    """Ask each channel what it sees, and lay out the parameters. `only` picks channels by what they read."""
    _refuse_what_cannot_be_fitted(tables.fitted)
    declared: dict[tuple[str, str], Parameter] = {}
    found: dict[str, list[tuple[Channel, Observations]]] = {"pair": [], "text": []}
    for channel in channels_of(tables.options):
        parts = channel.observe(tables) if only in (None, channel.reads) else ()
        for part in [parts] if isinstance(parts, Observations) else parts:
            _check(channel, part, tables)
            found[channel.reads].append((channel, part))
            declared |= {(p.owner or channel.name, name): p for name, p in part.parameters.items()}
    terms, ridge = Terms({}, {}) if only == "pair" else tables.prior_terms(), tables.options.fixed_ridge
    declared |= {(priors.TERMS, name): parameter for name, parameter in terms.parameters.items()}
    if ridge is None:
        declared[priors.SCORES, priors.LOG_SPREAD] = priors.SPREAD_PRIOR
    if any(c.halo for c in channels_of(tables.options)) and tables.fitted.rated.sum() >= _LEAST_TO_SHARE:
        declared |= {(priors.SCORES, name): p for name, p in priors.SHARED_IMPRESSION.items()}
    slots, rows, prior, start = _lay_out(declared, len(tables.features))

    def parts_of(kind: str) -> tuple[Part, ...]:
        return tuple(
            Part(channel, tuple(slots[p.owner or channel.name, name] for name, p in part.parameters.items()))
            for channel, part in found[kind]
        )

    known = tables.fitted.prior_terms().columns if tables.origin and terms.columns else terms.columns
    matrix = np.hstack([np.empty((len(tables.fitted.ids), 0)), *(known[name] for name in sorted(known))])
    spread = np.full(len(tables.features), np.inf if ridge == 0 else (ridge or 1) ** -0.5)
    return Problem(
        tables=tables,
        density=Density(tuple(slots.values()), parts_of("pair"), parts_of("text")),
        rows=rows,
        priors=prior,
        start=start,
        pairs=Pairs(
            tables.graph.first.astype(np.int32),
            tables.graph.second.astype(np.int32),
            tuple(_seen(part) for _, part in found["pair"]),
        ),
        readings=tuple(_seen(part, by_text=True) for _, part in found["text"]),
        read=tuple(np.asarray(part.texts) for _, part in found["text"]),
        texts=Texts(terms.columns, matrix.T @ matrix / len(matrix), spread),
    )


def _seen(part: Observations, by_text: bool = False) -> Seen:
    values = np.asarray(part.values)
    missing = np.isnan(values)
    columns = {name: np.asarray(c)[:, None] if by_text else np.asarray(c) for name, c in part.columns.items()}
    if values.ndim == 3:
        return Seen(values, ~missing.all(axis=2), columns, {}, dict(part.tables))
    values = np.where(missing, 0, values)
    compact = values.astype(np.int8) if not by_text and np.abs(values).max(initial=0) < 100 else values
    values = compact if np.array_equal(compact, values) else values
    return Seen(values, ~missing, columns, dict(part.cells), dict(part.tables))


def _lay_out(
    declared: Mapping[tuple[str, str], Parameter], features: int
) -> tuple[dict[tuple[str, str], Slot], tuple[Row, ...], Priors, np.ndarray]:
    slots, rows = {}, list[Row]()
    for (owner, name), p in declared.items():
        slots[owner, name] = Slot(owner, name, len(rows), (p.labels and len(p.labels)) or None)
        labels = p.labels or (name,)
        for label, scale, note in zip(
            labels, p.scales or [1.0] * len(labels), p.notes or [""] * len(labels), strict=True
        ):
            rows.append(Row(owner, label, not p.per_feature, scale, note, p.sd == VAGUE))
    count = len(rows)
    (mean, log_sd), (mean_from, sd_from) = np.zeros((2, count, 1)), np.zeros((2, count, count))
    prior = Priors(mean, log_sd, mean_from, sd_from, np.array([r.shared for r in rows], bool)[:, None])
    for (owner, name), p in declared.items():
        at = slots[owner, name].rows
        for given, fixed, link in (
            (p.mean, prior.mean, prior.mean_from),
            (p.sd, prior.log_sd, prior.sd_from),
        ):
            if not isinstance(given, str):
                fixed[at] = given if fixed is prior.mean else np.log(given)
            elif (owner, given) in slots:
                link[at, slots[owner, given].start] = 1
            else:
                raise InputError(f"The prior of {name!r} names {given!r}, which {owner} does not declare.")
    start = prior.at(np.repeat(prior.mean, features, axis=1))[0]
    for key, p in declared.items():
        if p.start is not None:
            start[slots[key].rows] = p.start
    return slots, tuple(rows), prior, start


def _check(channel: Channel, part: Observations, tables: Tables) -> None:
    if channel.reads == "text" and part.texts is None:
        raise InputError(f"The channel {channel.name!r} reads single texts, so it must give `texts`.")
    shape = len(tables.pairs if part.texts is None else part.texts), len(tables.features)
    if np.shape(part.values)[:2] != shape:
        raise InputError(
            f"The channel {channel.name!r} gave values of shape {np.shape(part.values)}, where {shape} was "
            "expected: a row per observation, and a column for each of `data.features`."
        )


def _refuse_what_cannot_be_fitted(tables: Tables) -> None:
    options = tables.options
    if options.fixed_ridge == 0 and tables.linked:
        raise InputError("Ratings need a prior on the scores: use a ridge above 0, or auto.")
    if options.winner_only or (tables.modes == ASKED).all():
        if options.citation:
            raise InputError(
                f"The citation terms {options.citation!r} cannot be identified from winners alone."
            )
        if tables.differences and not tables.linked:
            raise InputError(
                f"The winner term {next(iter(tables.differences))!r} cannot be identified from winners "
                "alone: it is a difference between the two items, which the scores can absorb. Move it to "
                "the prior formula."
            )
