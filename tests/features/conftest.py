import pytest

from eventlens.features.parsing import make_parse_job, to_split_text


@pytest.fixture(scope="session")
def parse():
    with make_parse_job("en_core_web_sm").start() as parse_texts:
        yield lambda document: parse_texts([to_split_text(document)])[0]
