"""The public functions that fit a response, for fronts that pick one by name."""

WITH_FAMILY = ("glm", "subsets", "ridge", "lasso", "elastic_net")
CLASSIFIERS = (*WITH_FAMILY, "knn", "smooth")
REGRESSIONS = ("lm", *CLASSIFIERS, "curve", "orthogonal", "polynomial")
