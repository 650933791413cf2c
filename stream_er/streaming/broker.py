"""One real Apache Kafka node on loopback, for trying and testing."""

import base64
import os
import re
import shutil
import socket
import subprocess
import time
import uuid
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from stream_er.errors import StateError
from stream_er.streaming.jars import kafka_jars

HOST = "127.0.0.1"
_OLDEST_JAVA = 17
_START_SECONDS = 120
_STOP_SECONDS = 30
# The quick compiler alone: the broker starts sooner, and leaves the cores to the worker.
_JAVA_OPTIONS = ("-Xms256m", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true")
# Stops the broker once its standard input closes, which it does however the parent ends.
_TETHER = 'exec 3<&0; (read _ <&3; kill 0) & exec "$@"'
_PROPERTIES = """\
process.roles=broker,controller
node.id=1
log.dirs=data
controller.quorum.voters=1@{host}:{controller_port}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://{host}:{port},CONTROLLER://{host}:{controller_port}
advertised.listeners=PLAINTEXT://{host}:{port}
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.session.timeout.ms=4000
broker.heartbeat.interval.ms=500
log.cleaner.backoff.ms=1000
log.cleaner.dedupe.buffer.size=33554432
num.network.threads=2
num.io.threads=2
socket.send.buffer.bytes=-1
socket.receive.buffer.bytes=-1
"""


class NoJavaError(StateError):
    """The broker needs a Java runtime, and none that is new enough was found."""


def find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    java = (home and shutil.which("java", path=Path(home, "bin"))) or shutil.which("java")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    version = re.search(r'version "(?:1\.)?(\d+)', banner)
    if not java or not version or int(version[1]) < _OLDEST_JAVA:
        found = f"{java} is Java {version[1]}" if version else "none was found"
        raise NoJavaError(f"a local Kafka broker needs Java {_OLDEST_JAVA} or newer on PATH or in JAVA_HOME; {found}")
    return java


def free_port(wanted: int = 0) -> int:
    """The wanted port if it is free, or any free one for 0."""
    try:
        with socket.create_server((HOST, wanted)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise StateError(f"cannot listen on port {wanted} ({reason}); choose another with --port") from None


class Broker:
    """Keeps its topics in `folder`, and never outlives the process that started it."""

    def __init__(self, folder: Path, port: int = 0, *, properties: str = "", cluster_id: str | None = None) -> None:
        """`properties` are lines that overrule the usual ones. With them, nodes of one `cluster_id` form a cluster."""
        self.folder, self.port, self._properties = folder, port, properties
        self._cluster_id = cluster_id or base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        self._lock = FileLock(folder / "broker.lock", thread_local=False)
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def bootstrap(self) -> str:
        return f"{HOST}:{self.port}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Returns once the broker takes requests."""
        java = find_java()
        self.port = free_port(self.port)
        command = [java, *_JAVA_OPTIONS, "-cp", str(kafka_jars() / "*")]
        try:
            self._claim_folder()
            self._format(command)
            self._launch(command)
        except BaseException:
            self.stop()
            raise

    def wait(self) -> None:
        """Block for as long as the broker runs. It is not meant to end by itself."""
        assert self._process
        self._process.wait()
        raise self._failure("stopped")

    def stop(self, *, abruptly: bool = False) -> None:
        process, self._process = self._process, None
        if process:
            try:
                process.communicate(timeout=0 if abruptly else _STOP_SECONDS)  # closes the tether
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        self._lock.release()

    def _claim_folder(self) -> None:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock.acquire(timeout=0)
            properties = _PROPERTIES.format(host=HOST, port=self.port, controller_port=free_port())
            (self.folder / "server.properties").write_text(properties + self._properties)
        except Timeout:
            raise StateError(f"another broker is using {self.folder}; stop it, or use another --dir") from None
        except OSError as error:
            raise StateError(f"cannot use {self.folder} for the broker: {error}") from None

    def _format(self, java: list[str]) -> None:
        if (self.folder / "data" / "meta.properties").exists():
            return
        options = f"--cluster-id={self._cluster_id}", "-c", "server.properties"
        command = [*java, "kafka.tools.StorageTool", "format", *options]
        with self._log.open("wb") as log:
            if subprocess.run(command, cwd=self.folder, stdout=log, stderr=log).returncode:
                raise self._failure("could not format its folder")

    def _launch(self, java: list[str]) -> None:
        with self._log.open("wb") as log:
            # In a session of its own, so that Ctrl-C reaches the worker first and the broker only afterwards.
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, "sh", *java, "kafka.Kafka", "server.properties"],
                cwd=self.folder, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True,
            )  # fmt: skip
        deadline = time.monotonic() + _START_SECONDS
        while b"Kafka Server started" not in self._log.read_bytes():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise self._failure("did not start")
            time.sleep(0.05)

    @property
    def _log(self) -> Path:
        return self.folder / "broker.log"

    def _failure(self, what: str) -> StateError:
        causes = re.findall(
            r"^(?:Caused by: )?([\w.]+(?:Exception|Error)\b.*)", self._log.read_text(errors="replace"), re.M
        )
        return StateError(f"the broker {what}{f' ({causes[-1]})' if causes else ''}; its log is {self._log}")
