from scripts.library_page import PAGE, page


def test_the_page_of_named_models_is_fresh():
    assert PAGE.read_text(encoding="utf-8") == page(), "run python -m scripts.library_page"
