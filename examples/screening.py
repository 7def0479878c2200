"""A test is positive. What is the chance of having the disease?"""

import hooke as hk

# Made-up figures: one person in a hundred has it, and the test is right 90% and 95% of the time.
screening = hk.bayes(prevalence=0.01, sensitivity=0.9, specificity=0.95)
print(screening, end="\n\n")

print(f"Answer: {screening.ppv:.0%}. Most positive results come from the many who are well.")
