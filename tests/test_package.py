import pytest

import baserate as br

PACKAGES = "stats tables neighbors metrics datasets sampling decisions models evidence".split()  # noqa: SIM905


@pytest.mark.parametrize(
    "package", [br, *(getattr(br, name) for name in PACKAGES)], ids=["br", *PACKAGES]
)
def test_every_listed_name_exists(package):
    assert package.__all__
    assert [name for name in package.__all__ if not hasattr(package, name)] == []


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="attribute fitt"):
        br.fitt  # noqa: B018
