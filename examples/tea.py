"""Of eight cups, four had the milk first, and she picks those four. Can she taste it?"""

import hooke as hk

perfect = hk.fisher_test([[4, 0], [0, 4]], alternative="greater")
one_slip = hk.fisher_test([[3, 1], [1, 3]], alternative="greater")
print(perfect, end="\n\n")

print(
    f"Answer: guessing does as well one time in {1 / perfect.p_value:.0f}. "
    f"With three of four right, it would do as well {one_slip.p_value:.0%} of the time."
)
