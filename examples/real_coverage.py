"""Does the usual 95% interval for a mean really hold the truth 95% of the time?"""

import hooke as hk

# Generated data: 4,000 samples of 15 from each distribution.
covered = []
for truth in ("normal(0, 1)", "lognormal(0, 1)"):
    study = hk.study(truth, "mean", n=15, runs=4000)
    print(study, end="\n\n")
    covered.append(study.table()["coverage"][0])

print(
    f"Answer: {covered[0]:.1%} of the time for normal data, but {covered[1]:.1%} for skewed data."
)
