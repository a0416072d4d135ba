"""Every network takes sequences and images of any channels, and exports to ONNX."""

import numpy as np
import onnxruntime
import pytest
import torch

from faultdx import nets

SMALL = {
    "ConvCapsules": {"filters": 4, "kernel": 3, "types": 1},
    "ConvNet": {"filters": [3, 4], "kernels": [4, 3], "batch_norm": True, "hidden": [5]},
    "Forest": {"trees": 3, "max_depth": 3},
    "Gru": {"hidden": 4},
    "GruCapsules": {"hidden": 4, "types": 2},
    "PcaSvm": {},
    "Perceptron": {"hidden": [4], "dropout": 0.5},
    "ResNet": {"filters": [2, 4], "blocks": 1},
}


def ready(name, shape):
    torch.manual_seed(0)
    net = getattr(nets, name)(shape, 3, **SMALL[name]).eval()
    x = torch.randn(12, *shape)
    if hasattr(net, "estimator"):
        net.adopt(net.estimator(0).fit(x.flatten(1).numpy(), np.arange(12) % 3))
    return net, x


@pytest.mark.parametrize("shape", [(1, 37), (3, 50), (1, 9, 14), (2, 12, 11)], ids=str)
@pytest.mark.parametrize("name", SMALL)
def test_shapes_and_independence_of_the_batch(name, shape):
    net, x = ready(name, shape)
    before = x.clone()
    assert net(x).shape == (12, 3)
    assert net.features(x).shape[:-1] == (12,)
    torch.testing.assert_close(net(x[4:5]), net(x)[4:5], atol=1e-4, rtol=1e-4)
    assert x.equal(before)


@pytest.mark.parametrize("name", ["ConvNet", "Forest", "GruCapsules", "PcaSvm", "ResNet"])
def test_onnx_gives_the_same_scores_at_any_batch(name):
    net, x = ready(name, (2, 16))
    program = torch.onnx.export(
        net, (x[:2],), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},), dynamo=True, verbose=False
    )
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    for batch in (x[:1], x):
        (scores,) = session.run(None, {"x": batch.numpy()})
        np.testing.assert_allclose(scores, net(batch).detach(), atol=1e-4)
