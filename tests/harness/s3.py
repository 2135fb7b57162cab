"""A private S3-compatible server on loopback: SeaweedFS."""

import json
import secrets
import subprocess
from contextlib import suppress

import httpx
import obstore
from obstore.store import S3Store

from tests.harness.services import find_program, free_port
from tests.harness.waiting import wait_for


class S3:
    def __init__(self, directory):
        program, secret = find_program("weed"), secrets.token_hex()
        ports = {part: free_port() for part in ("master", "volume", "filer", "s3")}
        credentials = [{"accessKey": "tests", "secretKey": secret}]
        identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
        (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.process = subprocess.Popen(
            [
                *(program, "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=."),
                *("-s3.config=s3.json", "-master.volumeSizeLimitMB=64", "-volume.max=20"),
                *("-volume.minFreeSpace=0", "-master.telemetry=false", "-s3.port.iceberg=0"),
                *(f"-{part}.port={port}" for part, port in ports.items()),
                *(f"-{part}.port.grpc={free_port()}" for part in ports),
            ],
            cwd=directory,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._filer, self.url = f"http://127.0.0.1:{ports['filer']}", "s3://threadlog/prefix"
        self.environment = {
            "AWS_ENDPOINT": f"http://127.0.0.1:{ports['s3']}",
            "AWS_ACCESS_KEY_ID": "tests",
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_ALLOW_HTTP": "true",
        }

    def keys(self):
        config = {name.lower(): value for name, value in self.environment.items()}
        options = {"allow_http": bool(config.pop("aws_allow_http"))}
        store = S3Store.from_url(self.url, config=config, client_options=options)
        return {blob["path"] for page in obstore.list(store) for blob in page}

    def __enter__(self):
        def ready():
            assert self.process.poll() is None
            with suppress(httpx.TransportError), httpx.Client(trust_env=False, timeout=30) as http:
                http.get(self.environment["AWS_ENDPOINT"])
                return http.put(f"{self._filer}/buckets/threadlog/first", content=b".").is_success

        try:
            wait_for(ready, 90, "SeaweedFS")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
