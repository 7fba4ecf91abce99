import pytest


@pytest.fixture
def webhook():
    from tests.operations.support import receiver

    with receiver() as server:
        yield server


@pytest.fixture
def no_retry_delays(monkeypatch):
    from ctrprep.tasks.announce import announce
    from ctrprep.tasks.publish import publish

    for task in (announce, publish):
        monkeypatch.setattr(task, "retry_delay_seconds", 0)
