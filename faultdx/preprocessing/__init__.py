"""Batched torch transforms, the same for training, prediction and export."""
