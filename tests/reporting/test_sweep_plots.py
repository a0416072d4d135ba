from faultdx.reporting.plots import data_uri
from faultdx.reporting.sweep_plots import parallel_figure, progress_figure

ROWS = [
    {"number": 0, "state": "COMPLETE", "value": 0.5, "lr": 0.001, "kind": "$x^$"},
    {"number": 1, "state": "PRUNED", "value": 0.1, "lr": 0.1, "kind": None},
    {"number": 2, "state": "COMPLETE", "value": 0.2, "lr": 0.01, "kind": [1, 2], "estimate": 0.4},
    {"number": 3, "state": "FAIL", "value": None, "lr": 0.1, "kind": "内圈", "estimate": -0.1},
]


def test_the_best_so_far_counts_only_finished_trials():
    lines = progress_figure(ROWS, "loss", "").axes[0].lines
    drawn = {line.get_label(): line.get_xydata().tolist() for line in lines}
    assert drawn["best so far"] == [[0, 0.5], [2, 0.2], [3, 0.2]]
    assert drawn["estimated minimum"] == [[2, 0.4], [3, -0.1]]


def test_parallel_axes_take_any_choice_as_text_and_end_with_the_winner():
    figure = parallel_figure(ROWS, ["lr", "kind"], {"lr"}, "loss", "")
    assert data_uri(figure), "as mathematics, $x^$ would raise"
    assert {"$x^$", "None", "[1, 2]", "内圈"} <= {text.get_text() for text in figure.axes[0].texts}
    winner = figure.axes[0].collections[0].get_segments()[-1]
    assert abs(winner[0, 1] - 0.5) < 1e-9, "0.01 is half-way from 0.001 to 0.1"


def test_one_trial_of_one_setting_is_still_a_line():
    figure = parallel_figure(ROWS[:1], ["lr"], {"lr"}, "loss", "")
    assert data_uri(figure)
    assert len(figure.axes[0].collections[0].get_segments()[0]) == 2
