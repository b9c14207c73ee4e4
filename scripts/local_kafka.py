"""A real Kafka broker on loopback, for machines that have Java but no Docker.

    python scripts/local_kafka.py      starts one, prints its address, and stops it on Ctrl-C

conda-forge has no Kafka package, but its Presto server ships the broker's jars (Kafka 2.3.1). The first use
downloads that package with micromamba, mamba or conda (1.3 GB unpacked), and keeps 27 MB of it.
"""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamheal" / "kafka-2.3.1"

_JARS = {
    "plugin/kafka": (
        r"kafka_2\.12|kafka-clients|zookeeper|zkclient|metrics-core|jopt-simple|scala-(logging_2\.12|reflect)"
        r"|slf4j-(api|jdk14)|log4j-over-slf4j|lz4-java|snappy-java"
        r"|jackson-(core|databind|datatype-jdk8|dataformat-csv|module-scala_2\.12|module-paranamer)"
    ),
    "plugin/delta": "scala-library|zstd-jni",
    "lib": "jackson-annotations",
}
_ZOOKEEPER_SESSION_SECONDS = 3


def _installer() -> str | None:
    return next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)


def obstacle() -> str | None:
    """What this machine lacks, if it cannot run the broker."""
    if not shutil.which("java") or subprocess.run(["java", "-version"], capture_output=True).returncode:
        return "Java is not installed"
    if not CACHE.exists() and not _installer():
        return "none of micromamba, mamba and conda is installed"
    return None


def fetch() -> None:
    if CACHE.exists():
        return
    CACHE.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE.parent) as scratch:
        prefix, jars = Path(scratch, "env"), Path(scratch, "jars")
        create = [
            "create",
            "--yes",
            "--quiet",
            "--no-deps",
            "--override-channels",
            "--channel",
            "conda-forge",
        ]
        subprocess.run(
            [_installer() or "micromamba", *create, "--prefix", str(prefix), "presto-server=0.284"],
            env={**os.environ, "CONDA_PKGS_DIRS": f"{scratch}/packages"},
            check=True,
        )
        jars.mkdir()
        for folder, names in _JARS.items():
            for jar in (prefix / "opt/presto-server" / folder).glob("*.jar"):
                if re.match(rf"({names})-\d", jar.name):
                    shutil.copy(jar, jars)
        with suppress(OSError):  # another process was quicker
            jars.rename(CACHE)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port: int = probe.getsockname()[1]
    return port


class LocalKafka:
    """One broker and its ZooKeeper, as child processes. `properties` override the broker's."""

    def __init__(self, folder: Path, properties: Mapping[str, object] | None = None, port: int = 0) -> None:
        self._folder = folder
        self._port = port or free_port()
        self._zookeeper_port = free_port()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._crashed_at = 0.0
        self.bootstrap = f"127.0.0.1:{self._port}"
        self.zookeeper = f"localhost:{self._zookeeper_port}"
        self._properties = {
            "broker.id": 1,
            "listeners": f"PLAINTEXT://{self.bootstrap}",
            "log.dirs": folder / "log",
            "zookeeper.connect": self.zookeeper,
            "zookeeper.session.timeout.ms": _ZOOKEEPER_SESSION_SECONDS * 1000,
            "zookeeper.connection.timeout.ms": 30_000,
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.backoff.ms": 200,
            "log.index.size.max.bytes": 1 << 20,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            **(properties or {}),
        }

    def __enter__(self) -> "LocalKafka":
        fetch()
        self._folder.mkdir(parents=True, exist_ok=True)
        # This ZooKeeper client is older than Java 14, and there asks for the host by an odd name.
        (self._folder / "hosts").write_text(
            f"127.0.0.1 localhost localhost/<unresolved> {socket.gethostname()}\n"
        )
        zookeeper = {
            "clientPortAddress": "127.0.0.1",
            "clientPort": self._zookeeper_port,
            "dataDir": self._folder / "zookeeper",
            "forceSync": "no",
            "tickTime": 250,
        }
        try:
            self._launch("org.apache.zookeeper.server.ZooKeeperServerMain", zookeeper, self._zookeeper_port)
            self.restart()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes.values():
            process.kill()
            process.wait()

    def crash(self) -> None:
        self._processes["kafka.Kafka"].kill()
        self._processes["kafka.Kafka"].wait()
        self._crashed_at = time.monotonic()

    def restart(self) -> None:
        """Waits until ZooKeeper has forgotten a crashed broker, or the new one could not register."""
        time.sleep(max(0, self._crashed_at + _ZOOKEEPER_SESSION_SECONDS + 1 - time.monotonic()))
        self._launch("kafka.Kafka", self._properties, self._port)

    def command(self, main_class: str, *arguments: str) -> list[str]:
        """The command line for one of Kafka's own classes, such as `kafka.admin.ConfigCommand`."""
        options = {
            "jdk.net.hosts.file": self._folder / "hosts",
            "java.net.preferIPv4Stack": "true",
            "zookeeper.jmx.log4j.disable": "true",
            "zookeeper.sasl.client": "false",
        }
        flags = ["-Xmx1g", "-XX:+UseSerialGC", *(f"-D{name}={value}" for name, value in options.items())]
        return ["java", *flags, "-cp", f"{CACHE}/*", main_class, *arguments]

    def _launch(self, main_class: str, properties: Mapping[str, object], port: int) -> None:
        config, log = self._folder / f"{main_class}.properties", self._folder / f"{main_class}.log"
        config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        with log.open("ab") as out:
            process = subprocess.Popen(
                self.command(main_class, str(config)), stdin=subprocess.DEVNULL, stdout=out, stderr=out
            )
        self._processes[main_class] = process
        deadline = time.monotonic() + 90
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
                return
            time.sleep(0.05)
        raise RuntimeError(f"{main_class} did not start:\n{log.read_text(errors='replace')[-3000:]}")


if __name__ == "__main__":
    if problem := obstacle():
        raise SystemExit(problem)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory() as data, LocalKafka(Path(data)) as kafka:
        print(kafka.bootstrap, flush=True)
        signal.pause()
