import numpy as np
import pytest
import torch
from safetensors.torch import load, save
from torch import nn

from faultdx import UserError
from faultdx.nets import Forest, PcaSvm


def fit(model, classes):
    """Fit to overlapping, unbalanced classes. Gives the estimator and new inputs."""
    rng = np.random.default_rng(0)
    labels = np.r_[np.arange(120) % classes, np.zeros(60, int)]
    x = rng.normal(size=(classes, 6))[labels] + rng.normal(size=(180, 6))
    fitted = model.estimator(seed=0).fit(x.astype("float32"), labels)
    model.adopt(fitted)
    return fitted, 2 * rng.normal(size=(300, 6)).astype("float32")


def run(model, x):
    return model(torch.from_numpy(x).view(-1, 2, 3)).numpy()


@pytest.mark.parametrize("classes", [2, 3, 6])
def test_svm_equals_scikit_learn(classes):
    model = PcaSvm((2, 3), classes, gamma=0.2)
    fitted, x = fit(model, classes)
    np.testing.assert_array_equal(run(model, x).argmax(1), fitted.predict(x))
    if classes > 2:
        np.testing.assert_allclose(run(model, x), fitted.decision_function(x), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 6])
def test_forest_equals_scikit_learn_even_at_its_thresholds(classes):
    model = Forest((2, 3), classes, trees=9, min_leaf=2)
    fitted, x = fit(model, classes)
    for row, tree in zip(x, fitted.estimators_, strict=False):
        row[tree.tree_.feature[0]] = tree.tree_.threshold[0]
    np.testing.assert_allclose(np.exp(run(model, x)) - 0.1 / 9, fitted.predict_proba(x), atol=1e-6)
    np.testing.assert_array_equal(run(model, x).argmax(1), fitted.predict(x))


@pytest.mark.parametrize("make", [lambda: PcaSvm((2, 3), 3), lambda: Forest((2, 3), 3, trees=5)])
def test_a_new_model_takes_the_sizes_of_a_saved_one(make):
    model, loaded = nn.Sequential(make()), nn.Sequential(make())
    _, x = fit(model[0], 3)
    loaded.load_state_dict(load(save(model.state_dict())))
    np.testing.assert_array_equal(run(loaded, x), run(model, x))


def test_more_components_than_inputs_are_refused():
    with pytest.raises(UserError, match="Set it to 3 or fewer"):
        PcaSvm((1, 3), 2, components=4)
