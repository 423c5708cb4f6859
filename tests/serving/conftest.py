import pytest

import baserate as br
from tests.serving.streams import ROLES, stream


@pytest.fixture(scope="session")
def capped():
    """A quick model under a cap of 3 a day, without history."""
    return br.fit(stream()[0], **ROLES, capacity="3/day")


@pytest.fixture(scope="session")
def remembering():
    """One that learns from the past of two keys, and from their labels."""
    history = {"history": ["customer", "terminal"], "label_delay": "2d"}
    costs = {"miss_cost": "amount", "review_cost": 3}
    return br.fit(stream()[0], **ROLES, **history, **costs)
