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
        ("paper:hard_share=nan", "between 0 and 1"),
        ("paper:hard_share=0", "above 0"),
        ("knn", "knn cannot search"),
        ("lstm:steps=5", "no parameter 'steps'"),
        ("bag:weights=bm25", "weights must be"),
    ],
)
def test_a_wrong_method_names_its_fault(text, cause):
    with pytest.raises(UsageError, match=cause):
        Method.parse(text)


def test_a_method_takes_the_options_of_the_network_that_it_trains():
    method = Method.parse("confusion:features=Motion_Image,network=My/Folder", "classify", stages="3")
    assert (method.k, method.steps) == (15, 450)
    assert method.extractor == Method("motion-image", network="My/Folder", stages=3)
    assert Method.parse("multilevel:cf=0.3", "find") == Method("multi-level", elasticity=0.3)
    with pytest.raises(UsageError, match="no parameter 'steps'"):
        Method.parse("multi-level:features=lstm,steps=5", "find")
