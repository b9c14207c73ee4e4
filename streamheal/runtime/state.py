"""The state folder: one replica's cache of the compacted topics."""

import fcntl
from contextlib import ExitStack
from pathlib import Path

from streamheal.catalog.disk import DiskStore
from streamheal.errors import SettingsError, StreamhealError
from streamheal.ledger.local import ledger_file


def refuse_a_second_ledger(path: Path) -> None:
    """For a command with no Kafka that is about to create the ledger file. Raises SettingsError."""
    if (path / "ledger").is_dir() and not ledger_file(path).exists():
        raise SettingsError(
            f"a service has used {path}, so its ledger is in Kafka: set kafka.bootstrap, "
            "or give another state_dir to start a second ledger"
        )


class StateFolder:
    """Holds a replica's stores. It is locked while open, so that no two share a store."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._open = ExitStack()
        self._is_trusted = True
        try:
            self._path.mkdir(parents=True, exist_ok=True)
            lock = self._open.enter_context((self._path / "lock").open("w"))
        except OSError as error:
            raise StreamhealError(f"cannot use {path} as state_dir: {error.strerror}") from None
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            self.close()
            raise StreamhealError(
                f"another streamheal is using {path}: give each its own state_dir"
            ) from None

    def store(self, name: str) -> DiskStore:
        store = DiskStore(self._path / name)
        self._open.callback(lambda: store.close(seal=self._is_trusted))
        return store

    def distrust(self) -> None:
        """After a failure, which damage may have caused. The next start then tests each store's checksum."""
        self._is_trusted = False

    def close(self) -> None:
        self._open.close()
