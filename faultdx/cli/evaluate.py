"""`faultdx evaluate`"""

from faultdx.cli.arguments import Arguments
from faultdx.cli.aside import tracking_aside
from faultdx.cli.console import progress_bar
from faultdx.cli.train import print_result


def run(arguments: Arguments) -> int:
    model = arguments.model()
    arguments.settings()  # Reports a typo before the seconds that imports take.
    with tracking_aside() as track, progress_bar("Scoring"):
        from faultdx.verbs.evaluate import evaluate

        result = evaluate(model, *arguments.overrides, config_dir=arguments.config_dir, track=track)
    print_result(result)
    return 0
