import pytest

from curvesmith.fitting.budget import Budget, Limits
from tests.tables.reading import codes, read, refusal, xy


def dated(cells, delimiter=";"):
    return f"when{delimiter}v\n" + "".join(f"{cell}{delimiter}{n}.5\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cell", "iso"),
    [
        *((cell, "2024-01-31") for cell in (
            "2024-01-31", "2024/1/31", "2024.01.31", "31/01/2024", "1/31/2024", "1/31/24", "31.01.24",
            "31-01-2024", "31 Jan 2024", "31-Jan-24", "31JAN2024", "January 31, 2024", "31. Januar 2024",
            "Wed, 31st January 2024", "2024-Jan-31", "2024年1月31日", "20240131",
        )),
        *((cell, "2024-04-01") for cell in (
            "2024-04", "04/2024", "Apr 2024", "2024 Q2", "2024M04", "Apr-24",
        )),
        *((cell, "2024-01-31T13:05:00Z") for cell in (
            "2024-01-31 13:05", "2024-01-31T14:05:00+01:00", "1/31/2024 1:05:00 PM", "20240131T130500Z",
            "2024-01-31 08:05:00 -0500", "Wed Jan 31 13:05:00 2024", "20240131130500", "2024-01-31 13:05 UTC",
        )),
        ("1/31/2024 12:05 AM", "2024-01-31T00:05:00Z"),
        ("31.01.2024 13:05:00,25", "2024-01-31T13:05:00.250000Z"),
        ("2024-01-31 13:05:00.123456789", "2024-01-31T13:05:00.123456Z"),
    ],
)  # fmt: skip
def test_spellings_of_a_date(cell, iso):
    assert xy(read(dated([cell] * 3))) == ([iso] * 3, [0.5, 1.5, 2.5])


@pytest.mark.parametrize("delimiter", [",", "\t", "   "])
@pytest.mark.parametrize("cell", ["31 Jan 2024 13:05", "2024-01-31 13:05:00", "1/31/2024 1:05:00 PM"])
def test_spaces_inside_a_date_do_not_cut_it(cell, delimiter):
    assert xy(read(dated([cell] * 3, delimiter))) == (["2024-01-31T13:05:00Z"] * 3, [0.5, 1.5, 2.5])


def test_one_date_settles_the_order_of_all():
    assert xy(read(dated(["03/04/2024", "13/04/2024"])))[0] == ["2024-04-03", "2024-04-13"]
    assert xy(read(dated(["03/04/2024", "03/14/2024"])))[0] == ["2024-03-04", "2024-03-14"]


@pytest.mark.parametrize("cells", [["03/04/2024", "05/04/2024"], ["13/01/2024", "01/14/2024", "02/03/2024"]])
def test_an_ambiguous_order_is_asked_for(cells):
    error = refusal(dated(cells))
    assert (error.pointer, "date_order" in error.detail) == ("/date_order", True)


def test_date_order_settles_it():
    assert xy(read(dated(["03/04/2024"]), date_order="dmy"))[0] == ["2024-04-03"]
    assert xy(read(dated(["03/04/2024"]), date_order="mdy"))[0] == ["2024-03-04"]


def test_doubt_about_an_unused_column_is_no_obstacle():
    assert xy(read("t,v,day\n1,2,03/04/2024\n2,3,04/04/2024\n")) == ([1, 2], [2, 3])


def test_an_impossible_date_is_a_bad_cell():
    table = read(dated(["2023-02-28", "2023-02-29", "2023-03-01"]))
    assert (xy(table)[0], codes(table)) == (["2023-02-28", None, "2023-03-01"], ["unreadable_cells"])


@pytest.mark.parametrize("text", ["day,at,v\n2024-01-31,13:05,7\n", "when v\n2024-01-31 13:05 7\n"])
def test_a_day_and_its_time_in_two_cells(text):
    table = read(text)
    assert xy(table) == (["2024-01-31T13:05:00Z"], [7])
    assert table.column("v", "y").values.tolist() == [7]


def test_times_that_are_the_readings():
    assert xy(read("day,lap\n2024-01-31,0:25:10\n")) == (["2024-01-31"], [1510])


def test_times_run_on_past_midnight():
    assert xy(read(dated(["23:59:00", "23:59:30", "00:00:00.5"])))[0] == [86_340, 86_370, 86_400.5]


def test_elapsed_times_that_repeat_without_a_label_are_asked_about():
    rows = "".join(f"{hour:02d}:00:00,{hour}.5\n" for hour in (0, 6, 12, 18) * 2)
    assert "further days or further runs" in read(f"elapsed,v\n{rows}").columns[0].doubt.detail


@pytest.mark.parametrize(
    ("cells", "said"),
    [(["1 µM", "10 µM", "1 mM"], "converted to µM"), (["1 ± 0.2", "2 ± 0.2", "9 ± 5"], "uncertainties")],
)
def test_what_a_cell_loses_is_said(cells, said):
    assert said in read(dated(cells)).columns[0].notices[0].message


def test_serial_numbers_are_dates_only_under_such_a_name():
    assert xy(read("Date,v\n45322,1\n45323,2\n"))[0] == ["2024-01-31", "2024-02-01"]
    assert xy(read("Julian Date,v\n45322,1\n45323,2\n"))[0] == [45_322, 45_323]


def test_large_numbers_are_not_taken_for_dates():
    assert xy(read("Hz,v\n20000101,1\n20000151,2\n"))[0] == [20_000_101, 20_000_151]
    assert xy(read("Hz,v\n20000101,1\n20000102,2\n", date_order="none"))[0] == [20_000_101, 20_000_102]


def test_dates_are_x_even_when_second():
    assert xy(read("v,when\n7,2024-01-31\n")) == (["2024-01-31"], [7])


@pytest.mark.parametrize(
    ("text", "y"),
    [
        ("t\tv\n1\t1,234\n2\t0,500\n", [1.234, 0.5]),
        ("t\tv\n1\t1,234\n2\t1,234,567\n", [1234, 1_234_567]),
        ("t\tv\n1\t1,234\n2\t12,34,567\n", [1234, 1_234_567]),
        ("t\tv\n0,5\t1.234\n1,5\t987\n", [1234, 987]),
        ("t\tv\n0.5\t1,234\n1.5\t987\n", [1234, 987]),
        ("t\tv\n1\t1.234\n2\t2.345\n", [1.234, 2.345]),
        ("t;v\n1;1,234\n2;2,345\n", [1.234, 2.345]),
        ('t,v\n1,"1,234"\n2,987\n', [1234, 987]),
        ("t,v\n1,.5\n2,+1.\n3,007\n4,123456789012345678901234\n", [0.5, 1, 7, 123456789012345678901234.0]),
        ("t;v;note\n1;1,5;a,b\n2;1,250;c\n", [1.5, 1.25]),
        ("t;v\n1;1.5\n2;2,5\n", [1.5, 2.5]),
        ("t,v\n1,12%\n2,１３\n3,14%\n", [12, 13, 14]),
        ("t,v\n1,(2.5)\n2,3.5-\n", [-2.5, -3.5]),
    ],
)
def test_the_file_settles_its_decimal_mark(text, y):
    assert xy(read(text))[1] == y


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [
        ("t\tv\n1\t1,234\n2\t2,345\n", [1234, 2345], [1.234, 2.345]),
        ("t;v\n1;987\n2;1.234\n", [987, 1.234], [987, 1234]),
    ],
)
def test_an_ambiguous_mark_is_asked_for(text, with_point, with_comma):
    assert refusal(text).pointer == "/decimal"
    assert (xy(read(text, decimal="."))[1], xy(read(text, decimal=","))[1]) == (with_point, with_comma)


def numbered(values):
    return "t,v\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values))


def test_codes_for_missing_values():
    text = numbered([20.1, -999, 20.4, -3.0, 20.2, 20.9])
    table = read(text)
    assert (xy(table)[1][1], codes(table)) == (None, ["table_assumption"])
    assert xy(read(text, missing="none"))[1][1] == -999
    assert xy(read(text, missing="-999 -3"))[1] == [20.1, None, 20.4, None, 20.2, 20.9]


@pytest.mark.parametrize(
    "values",
    [
        [-60, -61, -99, -60, -62, -61],
        [0, 0, 0, 0, 0, 99.9, 99.9],
        [-99, 1, 101, 201, 301, 401],
        [1, 2, 5, 9, 20, 9999],
        [90, 95, 97, 98, 98, 99, 99],
    ],
)
def test_nines_that_could_be_data_are_kept(values):
    assert xy(read(numbered(values)))[1] == values


def test_names_in_windows_text():
    table = read("Température °C;Größe µm\n1;2\n2;3\n".encode("cp1252"))
    assert [column.name for column in table.columns] == ["Température °C", "Größe µm"]


@pytest.mark.parametrize("encoding", ["cp1251", "cp932", "gbk", "mac_roman"])
def test_numbers_survive_any_legacy_encoding(encoding):
    name = {"cp1251": "Время", "mac_roman": "Durée"}.get(encoding, "時間")
    assert xy(read(f"{name},{name}2\n1,2\n2,3\n".encode(encoding))) == ([1, 2], [2, 3])


def test_a_wrong_column_gets_a_suggestion():
    with pytest.raises(Exception, match="Did you mean 'signal'"):
        read("t,signal\n1,2\n").column("signl", "y")


@pytest.mark.parametrize("limits", [Limits(points=5), Limits(columns=0), Limits(memory_bytes=20)])
def test_limits(limits):
    assert refusal(numbered(range(6)), Budget(limits)).code == "limit_exceeded"


@pytest.mark.parametrize(
    ("name", "x", "y", "rows", "first_line", "first_point"),
    [
        ("avimeca_semicolon_decimal_comma.txt", "t", "y", 21, 4, (0, -0.346)),
        ("cary50_uvvis.csv", "Wavelength (nm)", "abs", 141, 3, (899.9957886, 0.03348613903)),
        ("isis_sans.txt", "1", "2", 140, 6, (0.007, 21.08775)),
        ("cu_foil_xas.txt", "energy", "mutrans", 408, 29, (8779, -1.3070486)),
        ("wall_heat_flux_timestamps.csv", "1", "T_ext", 864, 4, ("2014-10-05T16:30:00Z", 14.68)),
        ("co2_monthly_ragged_header.csv", "Date", "Average", 820, 2, ("1958-03-01", 315.71)),
        ("co2_monthly_ragged_header.csv", "2", "6", 820, 2, (1958.2027, None)),
        ("co2_weekly_gaps.csv", "date", "co2", 2284, 2, ("1958-03-29", 316.1)),
    ],
)
def test_instrument_files(reference, name, x, y, rows, first_line, first_point):
    table = read((reference / "files" / name).read_bytes())
    assert table.lines.tolist() == list(range(first_line, first_line + rows))
    assert (table.column(x, "x").listed()[0], table.column(y, "y").listed()[0]) == first_point


@pytest.mark.parametrize(
    ("text", "hints"),
    [
        ("Wert\n12,5\n13,25\n12,05\n14\n", {}),
        ("Masse, g\n12,50\n13,25\n12,05\n14,00\n", {}),
        ("12,5\n13,25\n12,05\n14\n", {}),
        ("12,5\n13,25\n12,05\n14\n", {"decimal": ","}),
    ],
)
def test_a_lone_column_with_decimal_commas(text, hints):
    assert [column.listed() for column in read(text, **hints).columns] == [[12.5, 13.25, 12.05, 14]]


@pytest.mark.parametrize(
    "text",
    [
        "1,12\n2,35\n3,11\n",
        "t,v\n3,12\n1,35\n3,41\n",
        "3,31\n1,12\n4,42\n2,19\n",
        "My data\n1,2\n2,7\n3,4\n",
        "t,v\n---\n1,3\n3,4\n2,9\n",
        "Run 3\n2,8\n1,20\n3,9\n",
    ],
)
def test_pairs_of_whole_numbers(text):
    assert len(read(text).columns) == 2


@pytest.mark.parametrize("text", ["12,51\n13,25\n12,15\n14,33\n", "Counts\n1,12\n2,35\n5,11\n"])
def test_what_could_be_either_is_asked_about(text):
    assert refusal(text).pointer == "/delimiter"
    assert [len(read(text, **hints).columns) for hints in ({"decimal": ","}, {"delimiter": ","})] == [1, 2]
