import time


def wait_for(condition, seconds=30, what=None):
    """Poll until the condition gives something true, and return that."""
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what or condition}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result
