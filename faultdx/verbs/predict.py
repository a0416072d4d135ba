"""Diagnose unlabelled recordings with a saved model."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultdx.components import Positive
from faultdx.data.readers import Choice
from faultdx.data.sources import Source, find_sources
from faultdx.diagnoser import Diagnosis
from faultdx.errors import UserError
from faultdx.storage import StrPath
from faultdx.verbs.load import Model, load


@dataclass(frozen=True)
class Prediction:
    """A file with its diagnosis, or with the reason that it has none."""

    file: Path
    diagnosis: Diagnosis | None = None
    error: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        if (found := self.diagnosis) is None:
            return {"file": str(self.file), "error": self.error}
        labels = found.window_labels
        means = found.probabilities.mean(axis=0).tolist()
        return {
            "file": str(self.file),
            "label": found.label,
            "confidence": round(found.confidence, 6),
            "familiar": found.familiar,
            "doubt": found.doubt,
            "votes": dict(Counter(labels).most_common()),
            "probabilities": {n: round(p, 6) for n, p in zip(found.classes, means, strict=True)},
            "windows": [
                {"start_s": start_s, "label": label}
                for start_s, label in zip(found.start_s.round(7).tolist(), labels, strict=True)
            ],
        }


def predict(
    model: Model,
    files: StrPath | Iterable[StrPath],
    *,
    sample_rate: Positive | None = None,
    channel: Choice = None,
    rpm: Positive | None = None,
    pattern: str | None = None,
    device: str = "auto",
    config_dir: StrPath | None = None,
) -> Iterator[Prediction]:
    """Diagnose files, folders, globs or a manifest, a file at a time as the result is iterated.

    A file that can't be diagnosed gives a `Prediction` with an `error`, and the rest go on.
    """
    sources = find_sources(files, pattern)
    diagnoser = load(model, config_dir=config_dir, device=device)

    def diagnose(source: Source) -> Prediction:
        try:
            # Each file is read once, so caching it would only fill the disk.
            recording = source.read(
                channel=channel,
                sample_rate_hz=sample_rate,
                rpm=rpm,
                trained_on=diagnoser.design.channels,
                cache=False,
            )
            return Prediction(source.path, diagnoser.diagnose(recording))
        except UserError as error:
            return Prediction(source.path, error=str(error))

    return map(diagnose, sources)
