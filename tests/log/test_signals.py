"""Wake-ups, on both real engines."""

from infra.database.signals import CATCH_UP
from tests.harness.waiting import wait_for


def test_a_process_hears_its_own_call_to_catch_up(store):
    """A worker's jobs wait for builds that it leads, which would otherwise go on gathering."""
    heard = set()

    def is_heard():
        store.signals.send(CATCH_UP, 7)  # A signal is lost until the listener has connected.
        return (CATCH_UP, "7") in heard

    with store.signals.listening(lambda *signal: heard.add(signal)):
        assert wait_for(is_heard)
