"""Routing by agreement, without building the votes."""

import torch
from torch import Tensor, nn

# Inputs routed at a time on a CPU. The temporaries then stay in the processor's cache, and are
# small enough for the allocator to reuse instead of asking the system for fresh pages.
CPU_BLOCK = 64


def squash(vectors: Tensor, dim: int) -> Tensor:
    """Keep each vector's direction, and map its length n to n² / (1 + n²)."""
    energy = vectors.square().sum(dim, keepdim=True)
    return vectors * ((energy + 1e-12).sqrt() / (1 + energy))


class Routing(nn.Module):
    """Input capsules (batch, inputs, input_size) to class capsules (batch, classes, size).

    Input i votes W_ij u_i for class j. Both uses of the votes are linear in them, so each is a
    matrix product that skips the (batch, inputs, classes, size) tensor:

        the weighted sum   s_j  = Σ_i W_ij (c_ij u_i)
        the agreement      b_ij = u_i · (W_ijᵀ v_j), with v_j summed over the rounds so far
    """

    def __init__(
        self, inputs: int, input_size: int, classes: int, size: int, iterations: int
    ) -> None:
        super().__init__()
        self.iterations = iterations
        # Starts the class capsules near length 0.1 to 0.5, where squash has a useful slope.
        scale = 0.5 * classes / (inputs * size) ** 0.5
        self.weight = nn.Parameter(torch.randn(inputs, input_size, classes, size) * scale)

    def forward(self, capsules: Tensor) -> Tensor:
        inputs, input_size, classes, size = self.weight.shape
        # The batch goes last, so that every sum and softmax below runs over whole rows.
        u = capsules.permute(1, 2, 0).contiguous()
        # The first round's couplings are all 1 / classes.
        total = self.weight.reshape(inputs * input_size, -1).T @ u.flatten(0, 1) / classes
        v = heard = squash(total.unflatten(0, (classes, size)), 1)
        block = CPU_BLOCK if u.is_cpu else inputs
        blocks = list(zip(u.split(block), self.weight.split(block), strict=True))
        for _ in range(self.iterations - 1):
            v = squash(torch.stack([_route(*each, heard) for each in blocks]).sum(0), 1)
            heard = heard + v
        return v.permute(2, 0, 1)


def _route(u: Tensor, weight: Tensor, heard: Tensor) -> Tensor:
    """One block's share of the weighted sum. It and `heard` are (classes, size, batch)."""
    by_class = weight.flatten(0, 1).transpose(0, 1)
    agreement = ((by_class @ heard).unflatten(1, u.shape[:2]) * u).sum(2, keepdim=True)
    return by_class.mT @ (agreement.softmax(0) * u).flatten(1, 2)
