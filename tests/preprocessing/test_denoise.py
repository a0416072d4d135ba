import numpy as np
import pywt
import torch
from hypothesis import given
from hypothesis import strategies as st

from faultdx.preprocessing import Denoise


@given(
    st.integers(130, 700),
    st.sampled_from(["haar", "db4", "sym8", "bior2.2"]),
    st.integers(1, 3),
    st.sampled_from([0.01, 0.3, 1]),
)
def test_matches_pywt(samples, wavelet, level, strength):
    x = np.random.default_rng(samples).standard_t(2, (2, 2, samples))
    smooth, *details = pywt.wavedec(x, wavelet, level=level)
    noise = np.median(abs(details[-1]), axis=-1, keepdims=True) / 0.6745
    threshold = strength * noise * np.sqrt(2 * np.log(samples))
    shrunk = [pywt.threshold(detail, threshold, "soft") for detail in details]
    expected = pywt.waverec([smooth, *shrunk], wavelet)[..., :samples]
    denoised = Denoise((2, samples), wavelet, level, strength)(torch.tensor(x).float())
    np.testing.assert_allclose(denoised, expected, atol=1e-4)


def test_brings_a_noisy_sine_closer_to_the_clean_one():
    clean = torch.sin(torch.arange(1024) / 20)[None, None]
    noise = 0.3 * torch.randn(clean.shape, generator=torch.Generator().manual_seed(0))
    assert (Denoise((1, 1024))(clean + noise) - clean).norm() < noise.norm() / 2
