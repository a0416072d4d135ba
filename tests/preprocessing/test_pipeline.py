import math
import re
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from torch import nn

from faultdx.errors import UserError
from faultdx.preprocessing import Pipeline, pipeline

CONF = Path(__file__).parents[2] / "conf" / "preprocessing"
SERIES = ["raw", "fft", "envelope", "denoise", "features"]
IMAGES = ["fold", "stft", "stransform", "cwt", "waveform_image"]


def chain(names, samples=400, settings=None, **normalize):
    """The pipeline of `preprocessing=[names]` on two channels, with `settings` on its last step."""
    steps = {}
    for name in names.split(","):
        steps |= yaml.safe_load((CONF / f"{name}.yaml").read_text(encoding="utf-8"))
    steps[name] |= settings or {}
    return Pipeline(steps, normalize, (2, samples), 12_000)


def windows(count=6, samples=400, seed=0):
    return torch.randn(count, 2, samples, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("name", SERIES + IMAGES)
@pytest.mark.parametrize("samples", [64, 1001])
def test_every_step_keeps_the_contract(name, samples):
    x = windows(samples=samples)
    fitted = chain(name, samples).fit(x)
    x[1] = 3.7
    y = fitted(x)
    assert y.shape == (6, *fitted.output_shape)
    assert y.dtype == torch.float32
    assert y.isfinite().all()
    torch.testing.assert_close(fitted(x[2:3]), y[2:3], atol=1e-4, rtol=0)
    reloaded = chain(name, samples)
    reloaded.load_state_dict(fitted.state_dict())
    assert torch.equal(reloaded(x), y)


@pytest.mark.parametrize("name", SERIES + IMAGES)
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_unit_does_not_matter_even_where_amplitude_is_kept(name, unit):
    x = windows(20)
    plain, scaled = (
        chain(name, window="center", features="each" if name == "features" else "global").fit(z)(z)
        for z in (x, x * unit)
    )
    torch.testing.assert_close(scaled, plain, atol=2e-3, rtol=0)


@pytest.mark.parametrize("name", SERIES + IMAGES)
def test_every_step_stays_on_its_inputs_device(name):
    assert chain(name).to("meta")(windows().to("meta")).is_meta


@pytest.mark.parametrize(
    ("names", "samples", "shape"),
    [
        ("fft,fold", 800, (20, 20)),
        ("denoise,fft,fold", 1024, (23, 23)),
        ("cwt", 5000, (34, 34)),
        ("stft", 16, (34, 34)),
        ("stransform", 2048, (34, 34)),
        ("waveform_image", 2000, (64, 64)),
        ("features", 400, (63,)),
    ],
)
def test_default_shapes(names, samples, shape):
    assert chain(names, samples).output_shape == (2, *shape)


@pytest.mark.parametrize(
    ("names", "samples", "settings", "words"),
    [
        ("fold,fft", 400, {}, "Put fft earlier"),
        ("cwt,fold", 400, {}, "34×34 image"),
        ("features", 32, {}, "Raise window.length"),
        ("fold", 400, {"rows": 401}, "Raise window.length"),
        ("stft", 400, {"frame": 512}, "Raise window.length"),
        ("denoise", 400, {"level": 9}, "allows 5"),
        ("denoise", 400, {"wavelet": "db44"}, "Did you mean db4"),
        ("cwt", 400, {"wavelet": "db4"}, "not a continuous wavelet"),
        ("cwt", 400, {"wavelet": "nothing"}, "not a continuous wavelet"),
        ("cwt", 400, {"high_hz": 7000}, "6000 Hz"),
        ("cwt", 400, {"low_hz": 5}, "30 Hz"),
        ("cwt", 400, {"size": [0, 34]}, "preprocessing.cwt.size"),
        ("envelope", 400, {"low_hz": 7000}, "low_hz under high_hz"),
        ("envelope", 400, {"low_hz": 2000, "high_hz": 2001}, "Widen the band"),
        ("envelope", 400, {"max_hz": 10}, "30 Hz"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_fix(names, samples, settings, words):
    with pytest.raises(UserError, match=re.escape(words)):
        chain(names, samples, settings)


def test_an_unknown_normalisation_is_refused():
    with pytest.raises(UserError, match=r"normalize\.window=zscore .*'standard'"):
        chain("raw", window="zscore")


@pytest.mark.parametrize("features", ["global", "each", "minmax"])
def test_fitting_in_chunks_changes_nothing(monkeypatch, features):
    x = windows(7) * torch.arange(1.0, 8)[:, None, None]
    whole = chain("fft", window="dataset", features=features).fit(x)(x)
    monkeypatch.setattr(pipeline, "CHUNK_VALUES", 1600)
    chunked = chain("fft", window="dataset", features=features).fit(x)(x)
    torch.testing.assert_close(chunked, whole, atol=1e-4, rtol=0)


def test_transforming_learns_nothing():
    x = windows()
    fitted = chain("waveform_image", window="dataset").fit(x).train()
    before = fitted(x)
    fitted(100 * windows(seed=1))
    assert torch.equal(fitted(x), before)


class TimesSpeed(nn.Module):
    needs_rpm = True

    def forward(self, x, rpm):
        return x * rpm[:, None, None]


def test_each_window_gets_its_own_speed_or_nan(monkeypatch):
    monkeypatch.setattr(pipeline, "build", lambda *_, **__: TimesSpeed())
    monkeypatch.setattr(pipeline, "CHUNK_VALUES", 1600)
    speedy, x, rpm = chain("raw", window="none", features="none"), windows(), torch.arange(6.0)
    assert speedy.needs_rpm
    assert torch.equal(speedy(x, rpm), x * rpm[:, None, None])
    assert math.isnan(speedy(x)[0, 0, 0])


@pytest.mark.filterwarnings("ignore")
def test_an_export_agrees_at_another_batch_size():
    import onnxruntime

    # One graph through both engines, on a length where a float32 DFT in onnxruntime is far off.
    x = windows(5, 1001)
    fitted = chain("envelope,stft", 1001).fit(x)
    dynamic = ({0: torch.export.Dim("batch")},)
    exported = torch.onnx.export(fitted, (x[:2],), dynamo=True, dynamic_shapes=dynamic)
    session = onnxruntime.InferenceSession(exported.model_proto.SerializeToString())
    np.testing.assert_allclose(session.run(None, {"x": x.numpy()})[0], fitted(x), atol=1e-3)
