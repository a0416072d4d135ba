"""Fit a scikit-learn estimator, whose arrays the network then adopts."""

from dataclasses import dataclass
from typing import Any

from faultdx.learners.base import Learner
from faultdx.learners.feeds import Feed
from faultdx.learners.monitor import Monitor


@dataclass(frozen=True, kw_only=True)
class Classical(Learner):
    """For networks with `estimator(seed)` and `adopt(fitted)`, so that no pickle is ever saved."""

    takes_estimators = True

    def learn(self, network: Any, feed: Feed, monitor: Monitor) -> None:
        inputs = feed.inputs.flatten(1).cpu().numpy()
        network.adopt(network.estimator(self.setup.seed).fit(inputs, feed.windows.labels))
        network.to(feed.device)
        monitor.check(1.0)
