"""The best least-squares subset of every size, by branch and bound (Furnival and Wilson, 1974).

A node is a model whose terms are fixed or free. With the free ones sorted, most useful first, child
i drops the i-th and fixes those before it. Dropping terms never lowers the residual sum of squares,
so a child that is no better than a model as small as its fixed part is passed over unseen.

A node holds V = (X'X)⁻¹ of its free columns, bordered by their coefficients b. Dropping a column
is one step of Gaussian elimination, and takes b² / V from the corner, which holds -RSS.

That bound is weak when many terms must go, so there is a second. By Gershgorin's theorem V is at
most the diagonal matrix of d = V Σ|correlations in its row|, and dropping any set of columns raises
the RSS by at least the sum of their b² / d, here called floors.
"""

import numpy as np

from hooke.numeric.arrays import Array, Indices
from hooke.numeric.compiled import compiled


@compiled(reorder=True)
def _eliminate(
    source: Array, target: Array, picks: Indices, count: int, dropped: int, scratch: Array
) -> None:
    """Gather picks[:count] of `source` into `target`, and eliminate the last `dropped` of them.

    Only the lower triangles are read and written.
    """
    for i in range(count):
        row = picks[i]
        for j in range(i + 1):
            target[i, j] = source[max(row, picks[j]), min(row, picks[j])]
    for last in range(count - 1, count - 1 - dropped, -1):
        for j in range(last):
            scratch[j] = target[last, j]
        inverse = 1 / target[last, last]
        for i in range(last):
            factor = scratch[i] * inverse
            for j in range(i + 1):
                target[i, j] -= factor * scratch[j]


@compiled(reorder=True)
def _find_floors(node: Array, count: int, floors: Array, inverse_roots: Array) -> None:
    for i in range(1, count):
        inverse_roots[i] = own = 1 / np.sqrt(node[i, i])
        total = 1.0
        for j in range(1, i):
            correlation = abs(node[i, j]) * inverse_roots[j] * own
            total += correlation
            floors[j] += correlation
        floors[i] = total
    for i in range(1, count):
        floors[i] = (node[i, 0] * inverse_roots[i]) ** 2 / floors[i]


@compiled
def search(
    bordered: Array,
    widths: Indices,
    dependents: Indices,
    best: Array,
    found: Indices,
    tie: float,
    budget: int,
) -> int:
    """Lower best[k], the least RSS with at most k columns, and put those terms in found[k].

    `bordered` is [[-RSS, b'], [b, V]] for the whole model, whose terms have `widths` columns each.
    dependents[t] are the terms that must leave when t does. Sets of terms are bits, so there
    are at most 62. A model must be better by the share `tie` to replace another.
    Returns what is left of `budget`, in arithmetic steps; below zero the search was cut short.
    """
    n_terms, width = len(widths), len(bordered)
    nodes = np.empty((n_terms + 2, width, width))
    scratch, picks = np.empty(width), np.zeros(width, np.intp)
    rises = np.empty((n_terms + 1, n_terms))
    floors, later = np.empty((n_terms + 1, width)), np.empty((n_terms + 1, width))
    # For each depth: its free terms, where their columns start, and what is fixed before each.
    tables = np.zeros((4, n_terms + 1, n_terms + 1), np.intp)
    terms, starts, fixed, least = tables[0], tables[1], tables[2], tables[3]
    states = np.zeros((3, n_terms + 1), np.intp)
    n_free, child, present = states[0], states[1], states[2]

    for i in range(width):
        for j in range(width):
            nodes[0, i, j] = bordered[i, j]
    start = 1
    for term in range(n_terms):
        terms[0, term], starts[0, term] = term, start
        start += widths[term]
    n_free[0], present[0] = n_terms, (1 << n_terms) - 1

    depth = 0
    while budget >= 0:
        node, count = nodes[depth], n_free[depth]
        for i in range(count):  # what dropping each term would cost, in falling order
            term, start = terms[depth, i], starts[depth, i]
            if widths[term] == 1:
                rise = node[start, 0] ** 2 / node[start, start]
            else:
                for j in range(widths[term]):
                    picks[1 + j] = start + j
                _eliminate(node, nodes[-1], picks, widths[term] + 1, widths[term], scratch)
                rise = node[0, 0] - nodes[-1, 0, 0]
                budget -= widths[term] ** 3 // 3
            while i > 0 and rises[depth, i - 1] < rise:
                rises[depth, i] = rises[depth, i - 1]
                terms[depth, i], starts[depth, i] = terms[depth, i - 1], starts[depth, i - 1]
                i -= 1
            rises[depth, i], terms[depth, i], starts[depth, i] = rise, term, start
        for i in range(count):
            fixed[depth, i + 1] = fixed[depth, i] | (1 << terms[depth, i])
            least[depth, i + 1] = least[depth, i] + widths[terms[depth, i]]
        rss, size = -node[0, 0], least[depth, count]
        if rss < best[size] * (1 - tie):
            found[size] = present[depth]
            for k in range(size, len(best)):
                best[k] = min(best[k], rss)

        _find_floors(node, 1 + size - least[depth, 0], floors[depth], scratch)
        child[depth] = count
        while True:  # the next child worth a visit, here or further up
            child[depth] -= 1
            i = child[depth]
            if i < 0:
                depth -= 1
                if depth < 0:
                    return budget
                continue
            term, start, rss = terms[depth, i], starts[depth, i], -nodes[depth, 0, 0]
            n_later = least[depth, n_free[depth]] - least[depth, i + 1]
            floor, hopeful = 0.0, False
            for j in range(widths[term]):
                floor += floors[depth, start + j]
            for gone in range(n_later + 1):  # later[depth] holds the later columns' floors, rising
                size = least[depth, i] + n_later - gone
                if rss + max(rises[depth, i], floor) < best[size] * (1 - tie):
                    hopeful = True
                    break
                floor += later[depth, gone]
            for j in range(widths[term]):
                floor, place = floors[depth, start + j], n_later + j
                while place > 0 and later[depth, place - 1] > floor:
                    later[depth, place] = later[depth, place - 1]
                    place -= 1
                later[depth, place] = floor
            leaving = dependents[term] | (1 << term)
            if hopeful and not leaving & fixed[depth, i]:
                break

        count, taken, staying = 0, 1, 1
        for leaves in range(2):
            staying = taken
            for j in range(i, n_free[depth]):
                term = terms[depth, j]
                if (leaving >> term) & 1 == leaves:
                    if not leaves:
                        terms[depth + 1, count], starts[depth + 1, count] = term, taken
                        count += 1
                    for column in range(widths[term]):
                        picks[taken + column] = starts[depth, j] + column
                    taken += widths[term]
        _eliminate(nodes[depth], nodes[depth + 1], picks, taken, taken - staying, scratch)
        budget -= 100 + taken * taken * (1 + (taken - staying) // 4)
        depth += 1
        n_free[depth], present[depth] = count, present[depth - 1] & ~leaving
        fixed[depth, 0], least[depth, 0] = fixed[depth - 1, i], least[depth - 1, i]
    return budget
