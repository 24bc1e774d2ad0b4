"""A real Redis on loopback."""

import shutil
import socket
import subprocess
import time

import pytest
import redis

needs_redis = pytest.mark.skipif(not shutil.which("redis-server"), reason="redis-server is not installed")


class RedisServer:
    def __init__(self, folder, *options, host="127.0.0.1", tls=False, conf=None):
        with socket.create_server((host, 0)) as probe:
            self.host, self.port = probe.getsockname()
        self.url = f"redis://{self.host}:{self.port}"
        ports = ["--port", "0", "--tls-port", str(self.port)] if tls else ["--port", str(self.port)]
        # Protected mode would turn away a client in another network namespace.
        fixed = ["--bind", host, "--save", "", "--dir", str(folder), "--protected-mode", "no"]
        self._command = ["redis-server", *([conf] if conf else []), *ports, *fixed, *map(str, options)]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        give_up_at = time.monotonic() + 20
        while True:
            try:
                return socket.create_connection((self.host, self.port)).close()
            except OSError:
                assert self.process.poll() is None and time.monotonic() < give_up_at, "Redis did not start"
                time.sleep(0.02)

    def client(self):
        return redis.Redis(self.host, self.port, decode_responses=True)

    def close(self):
        self.process.kill()
        self.process.wait()


class SentinelGroup:
    """A primary, its replica and one Sentinel, each with a password."""

    def __init__(self, folder, host="127.0.0.1"):
        secured = ["--requirepass", "p@ss", "--masterauth", "p@ss", "--repl-diskless-sync-delay", 0]
        secured += ["--replica-announce-ip", host]
        self.primary = RedisServer(folder, *secured, host=host)
        self.replica = RedisServer(folder, *secured, "--replicaof", host, self.primary.port, host=host)
        (conf := folder / "sentinel.conf").write_text(
            f"sentinel monitor crawls {host} {self.primary.port} 1\nsentinel auth-pass crawls p@ss\n"
            "sentinel down-after-milliseconds crawls 1000\nsentinel failover-timeout crawls 3000\n"
        )
        with redis.Redis(host, self.replica.port, password="p@ss") as client:
            while client.info()["master_link_status"] != "up":
                time.sleep(0.05)
        self.sentinel = RedisServer(folder, "--sentinel", "--requirepass", "other", host=host, conf=conf)
        # The first Sentinel in the address is down.
        self._dead = socket.socket()
        self._dead.bind((host, 0))
        sentinels = f"{host}:{self._dead.getsockname()[1]},{host}:{self.sentinel.port}"
        self.url = f"redis+sentinel://:p%40ss@{sentinels}/crawls/1?sentinel_password=other"

    def close(self):
        for each in (self.sentinel, self.replica, self.primary, self._dead):
            each.close()
