"""Labelled datasets: the public ones, the simulator and the user's own."""
