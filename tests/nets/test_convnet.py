import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from faultdx import UserError
from faultdx.nets import ConvNet


def convolutions(net):
    return [layer for layer in net.modules() if isinstance(layer, nn.Conv2d)]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@given(
    size=st.lists(st.integers(10, 17), min_size=1, max_size=2),
    channels=st.integers(1, 3),
    kernel=st.integers(1, 9),
    padding=st.sampled_from(["same", "valid"]),
    pooling=st.sampled_from(["max", "average"]),
)
def test_a_block_is_convolution_relu_and_pooling(size, channels, kernel, padding, pooling):
    torch.manual_seed(0)
    net = ConvNet((channels, *size), 3, [4], kernel, padding=padding, pooling=pooling)
    x = torch.randn(2, channels, *size)
    (layer,) = convolutions(net)
    rank = len(size)
    convolve = getattr(functional, f"conv{rank}d")
    pool = getattr(functional, f"{'max' if pooling == 'max' else 'avg'}_pool{rank}d")
    weight = layer.weight if rank == 2 else layer.weight.squeeze(2)
    expected = pool(convolve(x, weight, layer.bias, padding=padding).relu(), 2)
    torch.testing.assert_close(net.features(x), expected.flatten(1))


@given(length=st.integers(1, 99), kernel=st.integers(1, 20), stride=st.integers(1, 16))
def test_same_padding_divides_the_length_by_the_stride(length, kernel, stride):
    net = ConvNet((1, length), 2, [1], kernel, stride, pool=1)
    assert net.features(torch.zeros(1, 1, length)).shape[1] == len(range(0, length, stride))


def test_depth_keeps_the_first_blocks_and_the_extra_convolution():
    net = ConvNet((1, 16, 16), 2, [2, 3, 4], depth=2, extra_filters=5)
    assert [layer.out_channels for layer in convolutions(net)] == [2, 3, 5]
    assert net.features(torch.zeros(1, 1, 16, 16)).shape == (1, 5 * 4 * 4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"filters": [2, 2, 2]}, "1×7 is too small"),
        ({"filters": [2], "kernels": 9, "padding": "valid"}, "too small"),
        ({"filters": [2], "kernels": [3, 3]}, "model.kernels lists 2 values"),
        ({"filters": [2], "depth": 2}, "model.depth=2"),
    ],
)
def test_settings_that_do_not_fit_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        ConvNet((1, 7), 2, **settings)
