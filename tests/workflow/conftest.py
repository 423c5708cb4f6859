import pytest

import baserate as br
from tests.workflow.cards import OPTIONS, cards


@pytest.fixture(scope="session")
def model():
    return br.fit(cards(), **OPTIONS)


@pytest.fixture(scope="session")
def fresh():
    return cards(seed=1)
