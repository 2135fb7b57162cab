import argparse
import signal
import sys
import tempfile
from contextlib import suppress

from examples.demo.team import demo

parser = argparse.ArgumentParser(description="Serve a throwaway store with sample data in it.")
parser.add_argument("--port", type=int, default=5454)
port = parser.parse_args().port
signal.signal(signal.SIGTERM, signal.default_int_handler)
print("Filling a throwaway store...", flush=True)
try:
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="threadlog-demo-") as directory,
        demo(directory, port) as team,
    ):
        print(f"\nOpen {team.server.url} and sign in:\n")
        print(f"  E-mail:   {team.alice.email}\n  Password: {team.password}\n")
        print("bob@, carol@, dave@ and erin@example.com have that password too, and fewer rights.")
        print("Ctrl-C stops the server, and deletes its data.", flush=True)
        team.server.popen.wait()
except AssertionError as failed:
    sys.exit(str(failed).strip())
