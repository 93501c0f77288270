"""Rows of totals are left out, and points that merely resemble them are not."""

import numpy as np
import pytest

from tests.tables.reading import codes, read, refusal, xy

X = [0.5, 1.0, 1.5, 2.0, 2.5, 3.0]
Y = [12.25, 13.5, 14.0, 25.75, 10.12, 7.0]


def rows(pattern, x=X, y=Y):
    return "".join(pattern.format(i=i, x=x[i], y=y[i]) + "\n" for i in range(len(x)))


PLAIN = "t,v\n" + rows("{x},{y}")
LABELLED = "id,t,v\n" + rows("s{i},{x},{y}")


@pytest.mark.parametrize(
    ("text", "skipped"),
    [
        (PLAIN + "10.5,82.62\n", [8]),
        (PLAIN + "10.5,82.63\n", [8]),  # the sum of digits that are not shown
        (PLAIN + ",82.62\n", [8]),
        (PLAIN + "1.75,13.77\n", [8]),
        (PLAIN + "\n1.8,13.77\n", [9]),
        (PLAIN + "10.5,82.62\n1.75,13.77\n0.935,6.405\n", [8, 9, 10]),
        (PLAIN.replace(",", ";").replace(".", ",") + "10,5;82,62\n", [8]),
        (LABELLED + "All samples,10.5,82.62\n", [8]),
        (LABELLED.replace("s3", "North total,3,39.75\ns3"), [5]),
        (LABELLED.replace("s0", "Total,10.5,82.62\ns0"), [2]),
        (",t,v\n" + rows("{i},{x},{y}") + "6,10.5,82.62\n", [8]),
        ("No,t,v\n" + rows("{i},{x},{y}") + "6,10.5,82.62\n", [8]),
        ("t,v,ratio\n" + rows("{x},{y},{i}") + "10.5,82.62,7.87\n", [8]),
    ],
)
def test_totals_are_left_out_and_reported(text, skipped):
    table = read(text)
    assert (xy(table), table.skipped_lines.tolist(), codes(table)) == ((X, Y), skipped, ["lines_skipped"])


@pytest.mark.parametrize("text", [LABELLED.replace("s3", "Protein total"), "k,t,v\n" + rows("total,{x},{y}")])
def test_a_label_alone_makes_no_total(text):
    assert xy(read(text)) == (X, Y)


def test_last_line_keeps_the_row():
    assert xy(read(PLAIN + "10.5,82.62\n", last_line=8)) == ([*X, 10.5], [*Y, 82.62])


def test_a_mean_that_could_be_a_point_is_asked_about():
    text = "c,v\n0,0.11\n2,0.11\n4,0.49\n6,0.53\n3,0.31\n"
    assert refusal(text).pointer == "/last_line"
    assert [len(read(text, last_line=line).lines) for line in (5, 6)] == [4, 5]


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([0, 1, 2, 3], [0, 1, 3, 4]),
        ([0, 0, 1, 1, 2], [0, 1, 1, 2, 4]),
        ([16, 1, 0, 8, 6], [30, 4, -2, 19, 13]),
        ([1, 2, 3, 4, 10], [2, 4, 6, 8, 20]),
        ([1, 2, 4, 5, 3], [3, 5, 9, 11, 7]),
        ([0, 5, 10, 15, 30], [0.1, 1.1, 2.0, 3.1, 6.1]),
        ([0.1, 0.2, 0.4, 0.8, 1.6], [0.11, 0.21, 0.42, 0.83, 1.57]),
        ([1, 5, 3, 2, 4, 3], [2, 4, 3, 1, 5, 3]),
        ([1, 2, 3, 4, 5], [1, 1, 2, 4, 8]),
    ],
)
def test_points_that_resemble_totals_are_kept(x, y):
    assert xy(read("t,v\n" + rows("{x},{y}", x, y))) == (x, y)


def test_scattered_points_are_kept():
    random = np.random.default_rng(0)
    for x, y in random.normal(10, 3, (200, 2, 8)).round(2).tolist():
        assert xy(read("t,v\n" + rows("{x},{y}", x, y))) == (x, y)
