import pytest

from peteos import observe
from peteos.backends import use_model
from peteos.testing import FunctionModel
from tests.support.remote import obey


@pytest.fixture
def obedient_model():
    with use_model(FunctionModel(obey)):
        yield


@pytest.fixture
def seen():
    events = []
    with observe(events.append):
        yield events
