"""The same six points, saved in many ways, must read as the same six points."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curvesmith.fitting.errors import FitError
from tests.tables.reading import codes, read, refusal, xy

X = [0.5, 1.0, 1.5, 2.0, 2.5, 3.0]
Y = [1200.25, -3.5, 14.0, 2500.75, 0.125, 7.0]


def rows(pattern, points=None):
    return "".join(
        pattern.format(x=x, y=y, i=i) + "\n" for i, (x, y) in enumerate(points or zip(X, Y, strict=True), 1)
    )


def european(text):
    return text.translate(str.maketrans(".,", ",."))


CSV = rows("{x},{y}")
SPACED = rows("{x:8.2f} {y:10.3f}")
SETTINGS = "".join(f"Setting {n},{n}\n" for n in range(40))

NAMED = {
    "plain": "t,v\n" + CSV,
    "Windows": ("t,v\n" + CSV).replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": ("t,v\n" + CSV).replace("\n", "\r"),
    "UTF-16": ("t\tv\n" + rows("{x}\t{y}")).encode("utf-16"),
    "UTF-16 with no mark": ("t\tv\n" + rows("{x}\t{y}")).encode("utf-16-le"),
    "padded by a logger": "t,v\n" + CSV + "\x1a\0\0\0",
    "quoted": '"t","v"\n' + rows('"{x}","{y}"'),
    "thousands": "t,v\n" + rows('{x},"{y:,.3f}"'),
    "Swiss": "t;v\n" + rows("{x};{y:,.3f}").replace(",", "'"),
    "German": "t;v\n" + european(rows("{x};{y:,.3f}")),
    "French": "t;v\n" + rows("{x};{y:,.3f}").replace(",", "\u202f").replace(".", ","),
    "decimal commas in quotes": "t,v\n" + european(rows('"{x}"."{y}"')),
    "decimal commas with tabs": "t\tv\n" + european(rows("{x}\t{y}")),
    "decimal commas with spaces": "t v\n" + european(SPACED),
    "comma and space": "t, v\n" + rows("{x}, {y}"),
    "padded commas": "t   ,   v\n" + rows("{x:8},{y:10}"),
    "Fortran": "t v\n" + rows("{x:14.6E}{y:14.6E}").replace("E", "D"),
    "Fortran with fused fields": "t v\n" + rows("{x:13.6E}{y:13.6E}"),
    "Markdown": "```\n| t | v |\n|---|--:|\n" + rows("| {x} | {y} |") + "```\n",
    "ruled": "   t        v\n------- --------\n" + SPACED + "----------------\n",
    "names in a comment": "# made 2024-01-05\n# gain 5\n#t,v\n" + CSV,
    "names in a spaced comment": "% run 7 of 12\n% t v\n" + SPACED,
    "tabs for alignment": "t\t\tv\n" + "0.5\t\t1200.25\n" + rows("{x}\t{y}").split("\n", 1)[1],
    "title and units": "Cooling run 3\n\nt,v\ns,mV\n" + CSV,
    "settings just above": "Operator,Kim\nt,v\n(s),(V)\n" + CSV,
    "more settings than data": SETTINGS + "\nt,v\n" + CSV + "\n" + SETTINGS,
    "numbers above the header": "6,2\nt,v\n" + CSV,
    "groups above names": "Input,Output\nt,v\n" + CSV,
    "Excel's separator line": "sep=;\nt;v\n" + rows("{x};{y}"),
    "padded by a spreadsheet": "2024,,,\n,,,\n,t,v,\n" + rows(",{x},{y},") + ",,,\n,,,\n",
    "totals": "t,v\n" + CSV + "Total,3718.6\nMean,619.8\n",
    "totals in a label column": "id,t,v\n" + rows("s{i},{x},{y}") + "Total,10.5,3718.6\nMean,1.75,619.8\n",
    "totals with no label": "t,v\n" + CSV + "\n,3718.6\n",
    "a count below": "t,v\n" + CSV + "6\n",
    "footer": "t v\n" + SPACED + "\n6 rows selected\nPage 1 of 1\n",
    "labels with spaces": "site name   t   v\n" + "".join(
        f"{'North ' * (n % 3) + 'field':20}{x:6}  {y:9}\n" for n, (x, y) in enumerate(zip(X, Y, strict=True))
    ),
    "labels with numbers": "id\tt\tv\n" + rows("Run 2024 no 100{i}\t{x}\t{y}"),
    "labels with numbers and commas": "id,t,v\n" + rows("Run 2024 no 100{i} b,{x},{y}"),
    "labels like comments": "id,t,v\n" + rows("#{i},{x},{y}"),
    "names after a word": "b1 = 500 250 2.4E+02\nb2 = 1 5 5.5E-04\n\nData:   t   v\n" + SPACED,
    "R's row labels": '"t" "v"\n' + rows('"{i}" {x} {y}'),
    "remarks with commas": "t,v,note\n" + rows("{x},{y},cold, wet"),
    "remarks on two lines": "t,v,note\n" + rows('{x},{y},"cold\nand wet"'),
    "ditto marks": "t,v,note\n" + rows('{x},{y},"'),
    "a stray quote": '"Run 3\nt,v\n' + CSV,
    "remarks after a hash": "t v\n" + SPACED.replace("\n", "  # checked\n", 2),
    "units in the cells": "t,v\n" + rows("{x} s,{y} mV"),
    "money": "t,v\n" + rows('{x},"${y:,.3f}"').replace("$-3.500", "($3.500)"),
    "typographic minus": "t,v\n" + CSV.replace("-", "−"),
    "pages": "t,v\n" + CSV.replace("\n2.0", "\n\f\nPage 2\nt,v\n2.0"),
    "an interruption": "t,v\n" + CSV.replace("\n2.0", "\nsensor reset,please wait\n\n# 9,9\n2.0"),
    "a smaller table below": "t,v\n" + CSV + "\nPeaks\nposition,height\n1.1,2.2\n3.3,4.4\n",
    "a smaller table above": "gain,offset\n1.1,2.2\n3.3,4.4\n\nt,v\n" + CSV,
    "along the lines": "t," + ",".join(map(str, X)) + "\nv," + ",".join(map(str, Y)),
    "Campbell logger": '"TOA5","Site","CR1000","1234","Std.32"\n"RECORD","t","v"\n'
    '"RN","s","Deg C"\n"","Smp","Avg"\n'
    + rows("{i},{x},{y}"),
    "oscilloscope": "Model,TDS\nRecord Length,6\nSample Interval,0.5\nGain,1,1\n\nt,v\n"
    + rows("{x:e},{y:e},"),
    "LabVIEW": "LabVIEW Measurement\t\nSeparator\tTab\nDate\t2024/01/05\nTime\t12:00:01,5\n"
    "***End_of_Header***\t\n\n"
    "Channels\t1\t\nSamples\t6\t\n***End_of_Header***\t\t\nt\tv\tComment\n" + european(rows("{x}\t{y}")),
}  # fmt: skip

UNNAMED = {
    "plain": CSV,
    "spaced": SPACED,
    "single spaces": rows("{x} {y}"),
    "pandas' index": ",a,b\n" + rows("{i},{x},{y}"),
    "a title": "Cooling curve of sample 7\n" + CSV,
    "numbers of other widths above": " 6 0 0 1\n 0 0 0\n 3 (F12.5)\n 6\n" + SPACED,
    "a line of dimensions": "6 3\n" + rows("{x} {y} 0.1"),
    "spectrometer": "Integration Time (sec): 1.0E-1\nPixels: 6\n>>>>>Begin Spectral Data<<<<<\n"
    + rows("{x}\t{y}") + ">>>>>End Spectral Data<<<<<\n",
    "JCAMP": "##TITLE=x\n##NPOINTS=6\n##XYPOINTS=(XY..XY)\n" + rows("{x}, {y}") + "##END=\n",
    "settings beside the data": "Record Length,6,,0.5,1200.25\nSource,CH1,,1.0,-3.5\n"
    + rows(",,,{x},{y}", list(zip(X, Y, strict=True))[2:]),
}  # fmt: skip


@pytest.mark.parametrize("name", NAMED)
def test_named_columns(name):
    table = read(NAMED[name])
    assert [table.column(column, "x").values.tolist() for column in "TV"] == [X, Y]
    assert {"t", "v"} <= {column.name for column in table.columns}


@pytest.mark.parametrize("name", UNNAMED)
def test_no_header(name):
    assert xy(read(UNNAMED[name])) == (X, Y)


@pytest.mark.parametrize(
    "cell", ["", "NA", "#N/A", "nan", "-", "#DIV/0!", "inf", "1e999", "ERR", "<0.1", "1.2.3", "5 V"]
)
@pytest.mark.parametrize("row", [0, 2, 5])
def test_a_bad_cell_costs_only_itself(cell, row):
    table = read("t,v\n" + rows("{x},{y}", zip(X, [*Y[:row], cell, *Y[row + 1 :]], strict=True)))
    assert xy(table) == (X, [*Y[:row], None, *Y[row + 1 :]])
    is_reported = cell in ("1e999", "ERR", "<0.1", "1.2.3", "5 V")
    assert codes(table) == (["unreadable_cells"] if is_reported else [])


@pytest.mark.parametrize("line", ["1.2,3,4", "1.2;3", "Subtotal,4", "restart"])
def test_a_line_that_fits_no_column_is_reported(line):
    table = read("t,v\n" + CSV.replace("\n1.5", f"\n{line}\n1.5"))
    assert (xy(table), table.skipped_lines.tolist(), codes(table)) == ((X, Y), [4], ["lines_skipped"])


def test_titles_and_comments_are_listed_without_a_warning():
    table = read("Run 3\n\nt,v\n" + CSV.replace("\n1.5", "\n# lamp on\n1.5") + "\nEnd of file\n")
    assert (table.skipped_lines.tolist(), codes(table)) == ([1, 6, 12], [])


def test_a_second_table_is_reported_and_can_be_chosen():
    text = NAMED["a smaller table below"]
    assert codes(read(text)) == ["lines_skipped"]
    assert xy(read(text, first_line=9)) == ([1.1, 3.3], [2.2, 4.4])


def test_an_empty_cell_in_aligned_text_keeps_its_place():
    table = read("  t      a      b\n1.0   10.5    7.5\n2.0           8.5\n3.0   12.5    9.5\n4.0   13.5\n")
    np.testing.assert_equal(
        [c.values for c in table.columns[1:]], [[10.5, np.nan, 12.5, 13.5], [7.5, 8.5, 9.5, np.nan]]
    )


@pytest.mark.parametrize(
    "header", ['"Time (s)" "Cell voltage"', "Time (s)   Cell voltage", "# Time (s), Cell voltage"]
)
def test_aligned_names_may_hold_spaces(header):
    table = read(header + "\n" + SPACED)
    assert [column.name for column in table.columns] == ["Time (s)", "Cell voltage"]
    assert table.column("time", "x").values.tolist() == X


def test_spaces_between_numbers_with_decimal_commas():
    assert xy(read("t v\n1,5 200\n2,5 300\n")) == ([1.5, 2.5], [200, 300])


def test_series_of_different_lengths():
    table = read("a,,b,\nnm,Abs,nm,Abs\n1,2,1,5\n2,3,2,6\n3,4,3,7\n,,4,8\n")
    assert [column.name for column in table.columns] == ["a nm", "a Abs", "b nm", "b Abs"]
    assert table.column("b abs", "y").values.tolist() == [5, 6, 7, 8]


@pytest.mark.parametrize("corner", ["time", ""])
def test_series_named_by_numbers(corner):
    table = read(f"{corner},0.1,0.5\n" + rows("{x},{y},{i}"))
    assert table.column("0.1", "y").values.tolist() == Y
    assert codes(table) == ["table_assumption"]


@pytest.mark.parametrize(
    "body", [rows("{x},{y:,.2f}"), "0.5,1,200.5\n1.5,2,300.5\n2.5,3.5\n", european(rows("{x}.{y}"))]
)
def test_unquoted_commas_in_numbers_are_never_misread(body):
    try:
        table = read("t,v\n" + body)
    except FitError as error:
        assert "unquoted commas" in error.detail
    else:
        assert set(xy(table)[1]) < {round(y, 2) for y in Y} and codes(table) == ["lines_skipped"]


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\n \n",
        b"t,v\n",
        b"no numbers here",
        b'{"x":[1,2,3,4],\n"y":[2,3,4,5]}',
        b"\x89PNG\r\n\x1a\n\xff\xfe\x00",
    ],
)
def test_no_table(data):
    assert refusal(data).code == "unreadable_table"


@given(st.text(st.sampled_from(list('0123456789,,;\t \n\n\n."#-/:eNA|(%é\x1f\x1c\x85')), max_size=80))
def test_any_text_gives_a_table_or_a_message(text):
    try:
        table = read(text)
    except FitError as error:
        assert error.pointer
    else:
        assert {len(column.values) for column in table.columns} == {len(table.lines)}


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1, max_size=5),
    st.sampled_from(",;\t |"),
)
def test_every_digit_survives(points, delimiter):
    table = read(f"t{delimiter}v\n" + rows(f"{{x!r}}{delimiter}{{y!r}}", points), date_order="none")
    assert list(zip(*xy(table), strict=True)) == points


def test_a_title_above_a_block_of_settings_names_no_columns():
    table = read("RUN 7   Monday   sample A\n  3  0  0  1  3\n 0.1   5.5\n 0.2   6.5\n 0.3   7.0\n")
    assert [column.name for column in table.columns] == ["column 1", "column 2"]
