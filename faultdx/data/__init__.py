"""From files to windows: recordings, datasets, splits. Nothing here imports torch."""
