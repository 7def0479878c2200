"""A design cut down to some of its terms."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from hooke.formula.design import Design
from hooke.formula.terms import Terms
from hooke.numeric.arrays import Indices


def margins(terms: Terms) -> list[list[int]]:
    """For each term, the others that it contains, as a:b contains a and b."""
    starting = defaultdict(list)
    for index, term in enumerate(terms.terms):
        starting[term[0]].append(index)
    return [
        [i for first in term for i in starting[first] if set(terms.terms[i]) < set(term)]
        for term in terms.terms
    ]


def narrowed(design: Design, kept: Iterable[int]) -> tuple[Design, Indices] | None:
    """The design with only the `kept` terms, and where its columns stood in the whole.

    None if those terms would be coded differently without the others.
    """
    terms = [design.terms.terms[index] for index in sorted(kept)]
    used = sorted({variable for term in terms for variable in term})
    renumbered = {old: new for new, old in enumerate(used)}
    fewer = replace(
        design,
        terms=replace(
            design.terms,
            variables=tuple(design.terms.variables[v] for v in used),
            terms=tuple(tuple(renumbered[v] for v in term) for term in terms),
        ),
        levels=tuple(design.levels[v] for v in used),
    )
    position = {name: at for at, name in enumerate(design.names)}
    if not position.keys() >= set(fewer.names):
        return None
    at = np.array([position[name] for name in fewer.names], dtype=np.intp)
    return replace(fewer, shift=design.shift[np.append(at, -1)]), at


def term_named(names: Sequence[str], spelling: str) -> int | None:
    """The position of a term, whatever its spaces, backticks or the order of an interaction."""

    def parts(name: str) -> list[str]:
        return sorted("".join(name.replace("`", "").split()).split(":"))

    if spelling in names:
        return names.index(spelling)
    return next((at for at, name in enumerate(names) if parts(name) == parts(spelling)), None)
