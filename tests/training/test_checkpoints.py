from types import SimpleNamespace

import pytest

from eventlens.training import loop


@pytest.mark.parametrize(("duration", "interval"), [(0.1, 120), (3, 120), (12, 480)])
def test_slow_save_lengthens_the_interval(monkeypatch, duration, interval):
    times = [0, 0, duration, duration + interval - 1, duration + interval]
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=iter(times).__next__))
    checkpoint = loop.Checkpoint("slow")
    checkpoint.save({"step": 1})
    assert [checkpoint.is_due(), checkpoint.is_due()] == [False, True]
    checkpoint.discard()
