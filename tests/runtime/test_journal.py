import itertools
import os
from contextlib import suppress

import pytest

from eventlens.documents import Document
from eventlens.runtime.journal import ProgressJournal

pytestmark = pytest.mark.usefixtures("cold_scratch")


def run(texts, version="1", interrupt_after=None, error=KeyboardInterrupt):
    """Return the texts that were annotated and not replayed."""
    annotated = []

    def annotate(documents):
        for document in documents:
            annotated.append(document.text)
            yield document.model_copy(update={"events": [], "meta": {"lines": "a\nb"}})

    documents = [Document(text=text) for text in texts]
    with suppress(error), ProgressJournal() as journal:
        results = list(
            itertools.islice(journal.resume(version, documents, annotate), interrupt_after)
        )
        assert [result.text for result in results] == list(texts[:interrupt_after])
        assert all(result.meta == {"lines": "a\nb"} for result in results)
        if interrupt_after:
            raise error
    return "".join(annotated)


def list_journals(cache_directory):
    return list(cache_directory.glob("progress/*"))


def test_run_resumes_after_each_interruption_and_then_deletes_its_progress(cold_scratch):
    assert run("abcde", interrupt_after=2) == "ab"
    assert run("abcde", interrupt_after=1) == ""
    assert run("abcde", interrupt_after=4) == "cd"
    assert run("abcde") == "e"
    assert list_journals(cold_scratch) == []


@pytest.mark.parametrize(
    ("texts", "version", "expected"), [("aXcd", "1", "Xcd"), ("ab", "1", ""), ("abc", "2", "abc")]
)
def test_only_an_unchanged_prefix_is_replayed(texts, version, expected):
    run("abcd", interrupt_after=3)
    assert run(texts, version) == expected


def test_truncated_last_line_is_ignored(cold_scratch):
    run("abc", interrupt_after=2)
    (path,) = list_journals(cold_scratch)
    path.write_bytes(path.read_bytes()[:-5])
    assert run("abc") == "bc"


def test_closed_pipe_leaves_no_progress(cold_scratch):
    run("abc", interrupt_after=1, error=BrokenPipeError)
    assert list_journals(cold_scratch) == []


def test_abandoned_progress_expires(cold_scratch):
    run("abc", interrupt_after=1)
    os.utime(*list_journals(cold_scratch), (0, 0))
    run("xyz")
    assert list_journals(cold_scratch) == []


def test_unwritable_cache_only_disables_resumption(cold_scratch, caplog):
    cold_scratch.touch()
    assert run("abc") == "abc"
    assert str(cold_scratch) in caplog.text and "EVENTLENS_SCRATCH" in caplog.text
