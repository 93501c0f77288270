import pytest

from curvesmith.fitting.budget import Budget
from curvesmith.fitting.errors import FitError
from curvesmith.tables.hints import Hints
from curvesmith.tables.reading import read_table


def read(data, budget=None, **hints):
    return read_table(data.encode() if isinstance(data, str) else data, Hints(**hints), budget or Budget())


def xy(table):
    chosen = table.choose({}).columns
    return chosen["x"][0].listed(), chosen["y"][0].listed()


def codes(table):
    return [notice.code for notice in table.notices_about(table.columns)]


def refusal(data, budget=None, **hints):
    with pytest.raises(FitError) as caught:
        read(data, budget, **hints).choose({})
    return caught.value
