import pytest
from support.biwi_people import write_biwi


@pytest.fixture(scope="session")
def biwi(tmp_path_factory):
    return write_biwi(tmp_path_factory.mktemp("biwi"))


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")
