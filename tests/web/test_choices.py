import re
from pathlib import Path

import pytest

import curvesmith
from curvesmith.exporting.languages import LANGUAGES
from curvesmith.fitting.data.distributions import FAMILIES


@pytest.mark.parametrize(("menu", "choices"), [("code-language", LANGUAGES), ("distribution", FAMILIES)])
def test_the_page_offers_every_choice(menu, choices):
    page = (Path(curvesmith.__file__).parent / "web/static/index.html").read_text()
    options = re.search(rf'<select id="{menu}".*?</select>', page, re.DOTALL)[0]
    assert set(re.findall(r'value="(\w+)"', options)) == set(choices)
