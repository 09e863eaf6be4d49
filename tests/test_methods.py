import pytest

from mwes import Method
from mwes.errors import UsageError


def test_text_gives_the_same_method_as_keywords():
    assert Method.parse("Paper: factor=2, hard-share=0.5") == Method("paper", factor=2, hard_share=0.5)
    assert Method.parse("overlay_dtw:agreeing=2") == Method("overlay-dtw", agreeing=2)
    assert Method.parse(None) == Method.parse("default") == Method()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("papr", "must be one of"),
        ("bag:factor=2", "no parameter 'factor'"),
        ("paper:factor=x", "takes a value like 3.0"),
        ("paper:factor=0.5", "at least 1"),
        ("paper:hard_share=nan", "above 0"),
        ("bag:weights=bm25", "weights must be"),
    ],
)
def test_a_wrong_method_names_its_fault(text, cause):
    with pytest.raises(UsageError, match=cause):
        Method.parse(text)
