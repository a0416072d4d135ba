import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from faultdx.nets.routing import Routing, squash
from scripts.plain_capsules import PlainRouting


@given(
    batch=st.integers(1, 4),
    inputs=st.integers(1, 150),
    classes=st.integers(2, 5),
    iterations=st.integers(1, 4),
)
@example(batch=4, inputs=1152, classes=10, iterations=2)
def test_equals_the_version_that_builds_the_votes(batch, inputs, classes, iterations):
    torch.manual_seed(0)
    fast, plain = (kind(inputs, 8, classes, 16, iterations) for kind in (Routing, PlainRouting))
    plain.load_state_dict(fast.state_dict())
    capsules = squash(torch.randn(batch, inputs, 8), 2).requires_grad_()
    direction = torch.randn(batch, classes, 16)

    def values_and_gradients(layer):
        outputs = layer(capsules)
        return outputs, *torch.autograd.grad(outputs, [capsules, layer.weight], direction)

    torch.testing.assert_close(
        values_and_gradients(fast), values_and_gradients(plain), atol=1e-5, rtol=0
    )


def test_squash_keeps_direction_and_bounds_length():
    assert squash(torch.tensor([3.0, 4.0]), 0).tolist() == pytest.approx([15 / 26, 20 / 26])


def test_a_zero_capsule_has_a_finite_gradient():
    zero = torch.zeros(8, requires_grad=True)
    squash(zero, 0).sum().backward()
    assert zero.grad.isfinite().all()
