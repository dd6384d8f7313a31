"""Masked regressors that fit many small problems at once. They know nothing of translation."""

from jaxdebias.regression import forest, knn, linear, mlp, svr
from jaxdebias.regression.problem import Regressor, without_gradient

REGRESSORS: dict[str, Regressor] = {
    "linear": Regressor(linear.fit_line, several_inputs=True),
    "mlp": Regressor(mlp.fit_stable, several_inputs=True, random=True),
    "mlp-paper": Regressor(mlp.fit_paper, random=True, key_for_each=True, large={"epochs": 10}),
    "knn": Regressor(knn.fit_neighbours),
    "forest": Regressor(forest.fit_forest, random=True, key_for_each=True, large={"trees": 9}),
    "svr": Regressor(without_gradient("svr", svr.fit_svr), fits_corpus=False),
}
