"""Routing as it is usually written: the reference for the fast layer's tests and benchmark."""

import torch
from torch import Tensor

from faultdx.nets.routing import Routing, squash


class PlainRouting(Routing):
    """Builds every vote, (batch, inputs, classes, size), and routes them with einsum."""

    def forward(self, capsules: Tensor) -> Tensor:
        votes = torch.einsum("bid,idjk->bijk", capsules, self.weight)
        logits = votes.new_zeros(votes.shape[:3])
        for remaining in reversed(range(self.iterations)):
            outputs = squash(torch.einsum("bij,bijk->bjk", logits.softmax(2), votes), 2)
            if remaining:
                logits = logits + torch.einsum("bijk,bjk->bij", votes, outputs)
        return outputs
