"""Strata and clusters, given as a column's name or as a label for each row."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hooke.data.columns import Block
from hooke.data.memory import beside, from_mapping
from hooke.data.source import Source
from hooke.errors import DataError


def with_labels(source: Source, labels: Mapping[str, Any]) -> tuple[Source, dict[str, str]]:
    """A view whose blocks all hold these labels, and the name of each option's column."""
    names = {option: given for option, given in labels.items() if isinstance(given, str)}
    for name in names.values():
        source.resolve(name)
    arrays = {f"{option}=": given for option, given in labels.items() if option not in names}
    if not arrays:
        return (
            source.amended(lambda block: block, list(names.values())) if names else source
        ), names
    for option, given in arrays.items():
        beside(source, option, given)
    held = from_mapping(arrays).gather(list(arrays))
    if source.n_rows is None:
        source.in_memory(source.names[:1])
    if len(held) != source.n_rows:
        raise DataError(
            f"{' and '.join(arrays)} has {len(held):,} labels, but the data has "
            f"{source.n_rows:,} rows. Give a label for each row, or a column's name."
        )

    def labelled(block: Block) -> Block:
        return replace(block, columns={**block.columns, **held[block.numbers].columns})

    view = source.amended(labelled, list(names.values()))
    return view, names | {column.removesuffix("="): column for column in arrays}
