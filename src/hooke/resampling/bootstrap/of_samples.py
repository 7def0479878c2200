"""The bootstrap of a named statistic of one sample, of pairs, or of groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from hooke.data.columns import Block
from hooke.data.groups import group_codes
from hooke.data.inputs import as_source
from hooke.data.memory import from_block
from hooke.data.source import Source
from hooke.errors import DataError, HookeError, check_choice, listing
from hooke.formula.factors import LevelCounts
from hooke.formula.screening import screen
from hooke.formula.tree import name, quoted
from hooke.inference.pairs import locate_pairs
from hooke.inference.samples import (
    Chunk,
    Variables,
    check_sizes,
    dropped_note,
    label,
    locate,
    ordered_groups,
)
from hooke.numeric import random
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.matrix import sums_by_code
from hooke.numeric.random import Bits
from hooke.resampling.bootstrap.labelled import with_labels
from hooke.resampling.bootstrap.plan import Plan, refuse_response_schemes
from hooke.resampling.bootstrap.poisson import PoissonWeights, tallied_groups
from hooke.resampling.bootstrap.result import Experiment, Outcome
from hooke.resampling.bootstrap.statistic import Statistic, in_passes
from hooke.resampling.bootstrap.units import (
    INFLUENCE_GROUPS,
    Resamples,
    Subsets,
    strata_of_clusters,
)
from hooke.resampling.statistics import Counts, Named, centre_of, check_squarable, sizes

_USUAL_RESAMPLES = 9_999
_BATCH_BYTES = 3_000_000


def is_array(data: Any) -> bool:
    """Whether `data` is values, or rows of values, and not a table with named columns."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is None
    return isinstance(data, list | tuple | range) or (
        hasattr(data, "dtype") or type(data).__name__.endswith("Array")
    )


def holds_samples(data: Any) -> bool:
    return isinstance(data, tuple) and len(data) > 0 and is_array(data[0]) and np.ndim(data[0]) > 0


def _find(
    data: Any, column: str | None, paired: bool, freq: str | None, corr: bool
) -> list[Variables]:
    """Where the values are."""
    x, y = data, None
    if column is not None:
        if not isinstance(column, str) or is_array(data):
            raise HookeError(
                'column= takes a name or a formula such as "y ~ g", and needs a table.'
            )
        x, y = column, as_source(data)
    elif isinstance(data, Mapping) and not paired:
        pass
    elif not is_array(data):
        source = as_source(data)
        if len(source.names) != 1 + paired:
            wanted = '"y ~ x"' if paired else repr(source.names[-1])
            raise HookeError(
                f"Say which of the columns {listing(source.names)} to use, as in column={wanted}."
            )
        x, y = " ~ ".join(map(quoted, source.names)) if paired else source.names[0], source
    elif isinstance(data, np.ndarray) and data.ndim == 2:
        if not paired or data.shape[1] != 2:
            raise DataError(f"The array has shape {data.shape}. Give one column, or a function.")
        x, y = data.T
    elif len(data) == 2 and is_array(next(iter(data))) and np.ndim(next(iter(data))):
        x, y = data
    if paired and not corr:
        return [locate_pairs(x, y, freq)]
    return locate(x, y, paired=paired, freq=freq)


@dataclass(frozen=True)
class _Quantity:
    """The statistic of each part of the data, or the comparison of two parts."""

    named: Named
    parts: Sequence[str]
    response: str
    effect: str | None

    @classmethod
    def of(
        cls, named: Named, parts: Sequence[str], response: str, effect: str | None
    ) -> "_Quantity":
        if effect is not None and len(parts) != 2:
            raise HookeError(f"effect= needs two samples, and this has {len(parts):,}.")
        if len(parts) == 2:
            effect = check_choice("effect", effect or "difference", ("difference", "ratio"))
        return cls(named, parts, response, effect)

    @property
    def terms(self) -> list[str]:
        if self.effect is not None:
            return [self.effect]
        return [self.named.label] if len(self.parts) == 1 else list(self.parts)

    @property
    def subject(self) -> str:
        what = f"the {self.named.label} of {self.response or listing(self.parts)}"
        if self.effect is None:
            return what
        what = f"the {self.named.label}{self.response and f' of {self.response}'}"
        return f"{what}: {(' - ' if self.effect == 'difference' else ' / ').join(self.parts)}"

    def combined(self, values: Sequence[Array]) -> Array:
        with np.errstate(all="ignore"):
            if self.effect is None:
                return np.column_stack(values)
            operation = np.subtract if self.effect == "difference" else np.divide
            return np.asarray(operation(*values))[:, None]

    def experiment(self, estimates: Array, **fields: Any) -> Experiment:
        if not np.isfinite(estimates).all():
            cause = (
                "a column is constant" if self.named.name == "correlation" else "it divides by 0"
            )
            raise DataError(f"There is no value for {self.subject}: {cause}.")
        return Experiment(
            subject=self.subject,
            terms=self.terms,
            estimates=estimates,
            usual_resamples=_USUAL_RESAMPLES,
            scalar=len(estimates) == 1,
            **fields,
        )


def named_experiment(
    data: Any,
    named: Named,
    plan: Plan,
    *,
    column: str | None,
    freq: str | None,
    paired: bool,
    effect: str | None,
) -> Experiment:
    corr = named.name == "correlation"
    found = _find(data, column, paired or corr, freq, corr)
    if len(found) > 1 and (plan.labels or plan.scheme == "poisson"):
        raise HookeError('This needs the samples in one table, with column="y ~ group".')
    first = found[0]
    source, columns = with_labels(first.source, plan.labels)
    in_table = [column for column in columns.values() if source.has(column)]
    plan = plan.settled(source.in_memory([*first.reader.columns, *in_table]) or not named.is_sums)
    refuse_response_schemes(plan)
    if plan.scheme == "poisson":
        if not named.is_sums:
            raise HookeError(f'The {named.label} needs the rows in order, so use scheme="rows".')
        return _streamed(first, source, named, effect, PoissonWeights(columns.get("cluster")))
    chunks = [part.gather(f"The bootstrap of a {named.label}") for part in found[1:]]
    chunk, codes = _labelled_rows(first, source, columns, f"The bootstrap of a {named.label}")
    chunks.insert(0, chunk)
    arrays = [values for one in chunks for values in one.values]
    parts, response = [word for part in found for word in part.names], ""
    if first.reader.labels:
        groups = ordered_groups(first.reader.labels[0], chunk.labels[0])
        members = list(groups.values())
        arrays, parts, response = [arrays[0][rows] for rows in members], list(groups), parts[0]
        codes = {option: values[np.concatenate(members)] for option, values in codes.items()}
    check_sizes(parts, map(len, arrays), 3 if corr else 2)
    quantity = _Quantity.of(named, [" and ".join(parts)] if corr else parts, response, effect)
    notes = (*dropped_note(sum(one.dropped for one in chunks)), *first.remarks())
    experiment = _in_memory(quantity, arrays, paired or corr, plan, codes)
    return replace(experiment, notes=notes, flavor=first.source.flavor)


def _labelled_rows(
    variables: Variables, source: Source, columns: Mapping[str, str], purpose: str
) -> tuple[Chunk, dict[str, Indices]]:
    """The complete rows, with the codes of their strata and clusters."""
    reader, own = variables.reader, len(variables.reader.labels)
    if not columns:
        return variables.gather(purpose), {}
    block = source.gather(reader.columns, purpose)
    wider = replace(
        reader,
        labels=(*reader.labels, *map(name, columns.values())),
        columns=tuple(block.columns),
    )
    chunk = Variables(from_block(block), wider).gather(purpose)
    codes = (group_codes(labels)[0] for labels in chunk.labels[own:])
    return chunk, dict(zip(columns, codes, strict=True))


def _in_memory(
    quantity: _Quantity,
    arrays: Sequence[Array],
    together: bool,
    plan: Plan,
    codes: Mapping[str, Indices],
) -> Experiment:
    """Samples that are not `together` stand end to end, and each is resampled on its own."""
    named, lengths = quantity.named, list(map(len, arrays))
    check_squarable(() if named.is_location else arrays)
    ends = np.cumsum(lengths[:1] if together else lengths).tolist()
    strata, clusters = codes.get("strata"), codes.get("cluster")
    if len(ends) > 1:
        groups = np.repeat(np.arange(len(ends)), lengths)
        if clusters is None or strata_of_clusters(groups, clusters) is not None:
            strata = groups if strata is None else group_codes(strata * len(ends) + groups)[0]
    units = plan.units(ends[-1], strata, clusters)
    spans = [
        slice(0, n) if together else slice(ends[j] - n, ends[j]) for j, n in enumerate(lengths)
    ]

    def of_parts(statistic: Named) -> Any:
        if statistic.name == "correlation":
            whole = statistic.on(*arrays)
            return lambda counts: [whole(counts)]
        parts = list(zip(map(statistic.on, arrays), spans, strict=True))
        return lambda counts: [on(np.ascontiguousarray(counts[:, span])) for on, span in parts]

    values = of_parts(named)

    plain_means = named.name == "mean" and plan.scheme == "rows" and not codes
    centres = list(map(centre_of, arrays))
    centred = np.concatenate(list(map(np.subtract, arrays, centres)))

    def evaluate(resamples: Resamples | Subsets) -> Outcome:
        fresh = isinstance(resamples, Resamples) and resamples.among is None
        if plain_means and fresh and not together:
            means = centres + units.sums(cast(Resamples, resamples).keys, centred) / lengths
            return Outcome(quantity.combined(list(means.T)))
        return Outcome(quantity.combined(values(resamples.counts())))

    def errors_of_means(resamples: Resamples | Subsets) -> Array:
        counts: Counts = resamples.counts()
        if len(arrays) > 1 and together:
            return np.sqrt(Named("variance").on(arrays[0] - arrays[1])(counts) / sizes(counts))[
                :, None
            ]
        variances = np.column_stack(of_parts(Named("variance"))(counts)) / lengths
        return np.asarray(
            np.sqrt(variances.sum(1, keepdims=True) if quantity.effect else variances)
        )

    errors = errors_of_means if plain_means and quantity.effect != "ratio" else None
    batch = min(_BATCH_BYTES / units.cost, 5_000)
    statistic = Statistic(units, evaluate, batch, standard_errors=errors)
    everything = Subsets(np.ones((1, ends[-1]), dtype=np.uint8))
    return quantity.experiment(
        evaluate(everything).values[0],
        scheme=plan.scheme,
        about=units.about if together or codes or len(ends) == 1 else _about_samples(units.block),
        run=statistic.run,
        influence=statistic.jackknife,
        errors=None if errors is None else lambda: errors_of_means(everything)[0],
        units=units.size // units.block,
        strata=units.n_strata,
    )


def _about_samples(block: int) -> str:
    return "of each sample on its own" + (f", in moving blocks of {block:,}" if block > 1 else "")


def _streamed(
    variables: Variables,
    source: Source,
    named: Named,
    effect: str | None,
    weights: PoissonWeights,
) -> Experiment:
    """Every replicate's sums come from one pass."""
    reader, parts, response = variables.reader, list(variables.names), ""
    some = reader(source.sample(reader.columns)).values
    check_squarable(() if named.is_location else some)
    centres = [centre_of(values) if len(values) else 0.0 for values in some]
    levels: list[str] = []
    if reader.labels:
        node = reader.labels[0]
        counted, _ = variables.reduce(lambda chunk: LevelCounts.of(node, chunk.labels[0], None))
        parts, response = (levels := list(counted.ordered())), label(reader.values[0])
    corr = named.name == "correlation"
    quantity = _Quantity.of(named, [" and ".join(parts)] if corr else parts, response, effect)
    spans = [slice(0, 2)] if corr else [slice(j, j + 1) for j in range(len(centres))]
    spans *= len(levels) or 1

    def summands(block: Block) -> tuple[Block, Chunk, Array]:
        """The complete rows, and for each part a column of ones and then its summands."""
        block, dropped = screen(block, block.columns, reader.weighting)
        chunk, ones = reader(block), np.ones((1, len(block)))
        columns = [np.vstack([ones, named.summands(chunk.values[s], centres[s])]) for s in spans]
        for index, level in enumerate(levels):
            labels = chunk.labels[0]
            columns[index] *= np.array([own == level for own in labels.levels], bool)[labels.codes]
        return block, chunk._replace(dropped=dropped), np.concatenate(columns)

    def from_sums(sums: Array) -> Array:
        pieces = zip(np.split(sums, len(spans)), spans, strict=True)
        return quantity.combined([named.from_sums(piece, centres[s]) for piece, s in pieces])

    def by_group(block: Block) -> tuple[Array, Array, int]:
        block, chunk, columns = summands(block)
        of_row = weights.group_of(random.stream(0, "jackknife"), block)
        sums = sums_by_code(of_row, INFLUENCE_GROUPS, columns, chunk.counts)
        return sums, weights.tally(of_row, chunk.counts), chunk.dropped

    def replicates(keys: Bits) -> Outcome:
        def work(block: Block) -> Array:
            block, chunk, columns = summands(block)
            return np.asarray(np.dot(columns, weights.counts(keys, block, chunk.counts).T))

        rows = max(500_000 // len(keys), 256)
        return Outcome(from_sums(source.reduce(reader.columns, work, block_rows=rows)))

    def run(keys: Bits, errors: bool) -> Outcome:
        if errors:
            raise HookeError('Poisson weights give a statistic no studentized interval. Use "bca".')
        return in_passes(replicates, keys, 500)

    sums, tally, dropped = source.reduce(reader.columns, by_group)
    check_sizes([quantity.subject], [tally[1].sum()], 2)
    (groups, filled), total = tallied_groups(tally), sums.sum(axis=1, keepdims=True)
    return quantity.experiment(
        from_sums(total)[0],
        scheme="poisson",
        about=weights.about,
        run=run,
        influence=lambda: groups.jackknife(from_sums(total - sums[:, filled] / groups.copies)),
        units=groups.copies.sum(),
        notes=(*dropped_note(dropped), *variables.remarks()),
        flavor=source.flavor,
    )
