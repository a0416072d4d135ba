import numpy as np
import pytest
import torch

from faultdx import UserError
from faultdx.data.simulator import simulate
from faultdx.preprocessing import Orders

FAULTS = ["inner_race", "outer_race", "ball"]
RPM = torch.tensor([1500.0, 1800.0, 2400.0])


def windows():
    pairs = zip(FAULTS, RPM.tolist(), strict=True)
    return torch.tensor(np.array([simulate(f, rpm=r, seconds=1, snr_db=0) for f, r in pairs]))


def test_each_fault_scores_highest_at_any_speed_level_and_batch():
    step, x = Orders((1, 12000), 12000, "6205"), windows()
    features = step(x, RPM)
    scores = features[:, 0, [step.names.index(f"{fault}_score_whitened") for fault in FAULTS]]
    assert scores.argmax(1).tolist() == [0, 1, 2]
    torch.testing.assert_close(step(x[1:2] * 1e-6, RPM[1:2]), features[1:2], atol=1e-2, rtol=0)
    assert not step(torch.zeros_like(x), RPM).any()


def test_without_a_bearing_the_grid_peaks_at_the_defects_order():
    step = Orders((1, 12000), 12000)
    name = step.names[step(windows(), RPM)[1, 0].argmax()]
    assert float(name.split("_")[1]) == pytest.approx(3.585, rel=0.04)


@pytest.mark.parametrize(("rpm", "message"), [(np.nan, "shaft speed"), (300.0, "1.2 s at 300")])
def test_it_refuses_an_unknown_or_too_slow_speed(rpm, message):
    with pytest.raises(UserError, match=message):
        Orders((1, 12000), 12000)(torch.zeros(1, 1, 12000), torch.tensor([rpm]))


@pytest.mark.filterwarnings("ignore")
def test_an_export_agrees_at_another_batch_size():
    import onnxruntime

    step, x = Orders((1, 4096), 12000, levels=1), windows()[..., :4096].clone()
    dynamic = ({0: torch.export.Dim.DYNAMIC},) * 2
    exported = torch.onnx.export(step.eval(), (x[:2], RPM[:2]), dynamo=True, dynamic_shapes=dynamic)
    session = onnxruntime.InferenceSession(exported.model_proto.SerializeToString())
    (found,) = session.run(None, {"x": x.numpy(), "rpm": RPM.numpy()})
    np.testing.assert_allclose(found, step(x, RPM), atol=1e-3)
    assert found.any()
