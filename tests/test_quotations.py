import pytest

from featurechoice.data.quotations import locate

TEXT = "İt was unsafe.  The writer\u2019s \u201cbig idea\u201d\nis safe \u2013 (a+b). 私は猫が好きです。"


@pytest.mark.parametrize(
    ("quote", "found"),
    [
        ('"the WRITER\'s "big idea" is"', "The writer\u2019s \u201cbig idea\u201d\nis"),
        ("unsafe. the", "unsafe.  The"),
        ("...safe - (a+b).", "safe \u2013 (a+b)"),
        ("猫が好き", "猫が好き"),
        ("was safe", None),
        ("nsafe", None),
        ("idea big", None),
        (' "" ', None),
    ],
)
def test_only_the_texts_own_words_are_found(quote, found):
    span = locate(quote, TEXT)
    assert (span and TEXT[slice(*span)]) == found


def test_a_word_is_not_found_inside_another():
    assert locate("safe", TEXT)[0] == TEXT.index("is safe") + 3
