from types import SimpleNamespace

from sim2real.evaluate.stress import AxisResult
from sim2real.report.page import in_words
from sim2real.report.robustness import interval_rows, weak_spot


def axis(values, nominal, safe, falls):
    return AxisResult(values=values, nominal=nominal, trained=None, safe=safe, falls=falls, error=falls, score=falls)


def test_the_narrowest_margin_comes_first_and_open_ends_are_marked():
    axes = {
        "vin": axis([4, 6, 7, 10], 7, (6, 10), [1, 0, 0, 0]),
        "friction_scale": axis([0, 1, 1.5, 4], 1, (0, 1), [0, 0, 0, 0]),
    }
    result = SimpleNamespace(axes=axes)
    assert [row[1:3] for row in interval_rows(result)[1:]] == [
        ["friction_scale", "0 to 1"],
        ["vin", "6 to 10 (end of test)"],
    ]
    assert "servo friction" in weak_spot(result) and "at 1.5 it stays up but no longer" in weak_spot(result)


def test_keys_become_labels_with_units():
    labels = [in_words(key) for key in ("planar_error_m_s", "swing_mm", "falls", "strides_per_s")]
    assert labels == ["planar error [m/s]", "swing [mm]", "falls", "strides [1/s]"]
