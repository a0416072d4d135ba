"""The record of runs in MLflow: its only importer, and never the only copy of a result."""

from faultdx.tracking.store import download_model, tracking_uri, ui_process
from faultdx.tracking.tracker import Status, Track, Tracker

__all__ = ["Status", "Track", "Tracker", "download_model", "tracking_uri", "ui_process"]
