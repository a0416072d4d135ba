import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultdx import UserError
from faultdx.data.bearings import defect_orders


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("6205", (5.4152, 3.5848, 4.7135, 0.39828)),
        ("6203", (4.9469, 3.0530, 3.9874, 0.3817)),
        ("ER-16K", (5.428, 3.572, 2 * 2.32, 0.3969)),
    ],
)
def test_the_catalogue_gives_the_published_orders(name, published):
    assert list(defect_orders(name).values()) == pytest.approx(published, rel=1e-3)


@pytest.mark.parametrize("name", ["6205-2RS JEM SKF", "SKF 6205", "skf6205zz", " 6205/C3 "])
def test_a_name_may_carry_its_maker_and_seals(name):
    assert defect_orders(name) == defect_orders("6205")


@given(st.integers(5, 20), st.floats(0.05, 0.3), st.floats(0, 45), st.floats(0.01, 1000))
def test_race_orders_add_up_to_the_balls_in_any_unit(balls, ratio, angle, pitch):
    orders = defect_orders(None, balls, ratio * pitch, pitch, angle)
    assert orders["inner_race"] + orders["outer_race"] == pytest.approx(balls)
    assert orders == pytest.approx(defect_orders(None, balls, ratio, 1, angle))


def test_orders_are_taken_as_given_but_a_ball_strikes_twice_a_spin():
    assert defect_orders(bpfo=3, bpfi=5, bsf=2) == {"inner_race": 5, "outer_race": 3, "ball": 4}
    assert defect_orders() == {}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "62050"}, "no bearing 62050"),
        ({"name": "NU6205"}, "no bearing NU6205"),
        ({"name": "6205", "bpfo": 3.5}, "one way only"),
        ({"bpfo": 3.5}, "bearing.bpfi"),
        ({"bpfo": 107, "bpfi": 162}, "not Hz"),
        ({"bpfo": 5.4, "bpfi": 3.6}, "bpfo <= bpfi"),
        ({"balls": 9, "ball_diameter": 8}, "bearing.pitch_diameter"),
        ({"balls": 9, "ball_diameter": 7.94, "pitch_diameter": 1.537}, "one unit"),
    ],
)
def test_an_impossible_bearing_is_refused(settings, message):
    with pytest.raises(UserError, match=message):
        defect_orders(**settings)
