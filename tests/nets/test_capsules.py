import pytest
import torch

from faultdx.nets import ConvCapsules, GruCapsules


@pytest.mark.parametrize("kind", [GruCapsules, ConvCapsules])
def test_defaults_give_the_papers_1152_primary_capsules(kind):
    assert kind((1, 28, 28), 10).routing.weight.shape == (1152, 8, 10, 16)


def test_loss_is_the_weighted_margin_and_reconstruction(monkeypatch):
    net = GruCapsules((1, 4), 2, hidden=4, types=1, reconstruction=0.1)
    lengths = torch.tensor([[0.6, 0.3], [0.05, 0.95]])
    monkeypatch.setattr(net, "capsules", lambda x: lengths.unsqueeze(2) * torch.full((16,), 0.25))
    seen = []
    monkeypatch.setattr(net.decoder, "forward", lambda x: seen.append(x) or torch.zeros(2, 4))
    x = torch.tensor([[[-2.0, 0, 0, 2]], [[5.0, 5, 5, 5]]])

    loss, scores = net.loss(x, torch.tensor([0, 1]), torch.tensor([3.0, 1.0]))

    # The second window is inside both margins, and flat, so it costs nothing.
    first = 0.3**2 + 0.5 * 0.2**2 + 0.1 * (0.25 + 0.25 + 1)
    assert loss.item() == pytest.approx(3 * first / 4)
    torch.testing.assert_close(scores.sigmoid(), lengths)
    assert seen[0].view(2, 2, 16).any(2).tolist() == [[True, False], [False, True]]
