import pytest
from matplotlib import pyplot
from matplotlib.text import Text


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def drawn_text():
    """Render a display, and give the strings in it that are drawn letter for letter."""

    def read(display):
        display.figure_.canvas.draw()
        texts = display.figure_.findobj(Text)
        return {text.get_text() for text in texts if not text.get_parse_math()}

    return read
