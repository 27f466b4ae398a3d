import pytest

from eventlens.documents import LINK_KINDS
from eventlens.relations.training import train_links
from tests.relations.factories import SETTINGS, make_corpus


@pytest.fixture(scope="session")
def link_results():
    return {kind: train_links(make_corpus(), kind, SETTINGS, make_corpus()) for kind in LINK_KINDS}
