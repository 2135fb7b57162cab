"""What a user might run instead, each set up as its own documentation advises."""

import json
import os
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.harness.people import Person
from tests.harness.services import MissingProgram, accepts, find_program, free_port
from tests.harness.waiting import wait_for

NCHAN = Path("/usr/lib/nginx/modules/ngx_nchan_module.so")
NGINX = """
load_module {module};
daemon off;
worker_processes 1;
worker_rlimit_nofile 16384;
pid nginx.pid;
events {{ worker_connections 16000; }}
http {{
    access_log off;
    client_body_temp_path body;
    keepalive_requests 1000000;
    server {{
        listen 127.0.0.1:{port} backlog=8192;
        nchan_message_buffer_length 1000;
        nchan_subscriber_first_message newest;
        location /sub {{ nchan_subscriber eventsource; nchan_channel_id $arg_id; }}
        location /pub {{ nchan_publisher; nchan_channel_id $arg_id; }}
    }}
}}
"""


@contextmanager
def _serving(command, port, **options):
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            wait_for(lambda: accepts(port), 120, str(command[0]))
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


@contextmanager
def nchan(directory):
    """Gives its port, and its one worker. It keeps messages in memory."""
    if not NCHAN.exists():
        raise MissingProgram("Nchan is not installed. On Debian: apt install libnginx-mod-nchan")
    port = free_port()
    (directory / "nginx.conf").write_text(NGINX.format(module=NCHAN, port=port))
    with _serving(
        [find_program("nginx"), "-p", directory, "-c", "nginx.conf", "-e", "stderr"], port
    ) as master:
        yield port, wait_for(master.children)[0]


@contextmanager
def synapse(directory, postgres, people, rooms):
    """Gives its port, a token for each person, and rooms that they have all joined."""
    if not (python := os.environ.get("SYNAPSE_PYTHON")):
        raise MissingProgram("Synapse is opt-in: make bench SYNAPSE=1")
    port, lifted = free_port(), {"per_second": 10**6, "burst_count": 10**6}
    database = {
        "user": "threadlog",
        "host": "127.0.0.1",
        "port": postgres.port,
        "dbname": postgres.create_database(),
    }
    config = {
        "server_name": "localhost",
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "listeners": [
            {
                "port": port,
                "bind_addresses": ["127.0.0.1"],
                "type": "http",
                "resources": [{"names": ["client"]}],
            }
        ],
        "database": {"name": "psycopg2", "args": database | {"cp_min": 5, "cp_max": 10}},
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "macaroon_secret_key": secrets.token_hex(),
        "log_config": "log.yaml",
        **dict.fromkeys(
            ("rc_message", "rc_registration", "rc_joins_per_room", "rc_room_creation"), lifted
        ),
        "rc_joins": {"local": lifted},
    }
    (directory / "homeserver.yaml").write_text(json.dumps(config))
    (directory / "log.yaml").write_text(json.dumps({"version": 1, "root": {"level": "ERROR"}}))
    command = [python, "-m", "synapse.app.homeserver", "-c", "homeserver.yaml"]
    subprocess.run([*command, "--generate-keys"], cwd=directory, check=True, capture_output=True)
    with (
        _serving(command, port, cwd=directory),
        Person(f"http://127.0.0.1:{port}/_matrix/client/v3") as http,
    ):

        def post(path, token=None, **body):
            return (
                http.post(
                    path, json=body, headers={"Authorization": f"Bearer {token}"} if token else {}
                )
                .raise_for_status()
                .json()
            )

        tokens = [
            post(
                "/register",
                username=f"person{n}",
                auth={"type": "m.login.dummy"},
                password="unused",
            )["access_token"]
            for n in range(people)
        ]
        ids = [
            post("/createRoom", tokens[0], preset="public_chat")["room_id"] for _ in range(rooms)
        ]
        for token in tokens[1:]:
            for id in ids:
                post(f"/join/{id}", token)
        yield port, tokens, ids
