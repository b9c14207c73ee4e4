"""The store on disk: LMDB, with a checksum over all of its content.

It is a cache of a topic, so it is synced only on closing, and never repaired: whatever looks wrong is thrown
away. Closing leaves a seal, which spares the next start the reading of a file that nothing has touched.
"""

import hashlib
import logging
import os
import resource
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from zlib import crc32

import lmdb

from streamheal.catalog.store import MAX_KEY, Changes
from streamheal.errors import StreamhealError

log = logging.getLogger(__name__)

_MAP_SIZE = 1 << 38  # address space only; the file grows with its content
_CHECKSUM = b"\0checksum"
_PAGE = 1000
_DATA, _LOCK, _SEAL = "data.mdb", "lock.mdb", "sealed"
_FILES = (_DATA, _LOCK)
_LOCK_BYTES = 16 << 10  # more than LMDB's default number of readers needs


class DiskStore:
    """A `Store` in one folder, which outlasts a restart."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # LMDB needs no lock. But each of its calls gives up the GIL, and two threads that keep passing it
        # to and fro take longer than one after the other.
        self._turn = threading.Lock()
        exists = any((folder / name).exists() for name in _FILES)
        damaged = exists and not (_break_seal(folder) or _is_sound(folder))
        if damaged:
            log.warning("%s is damaged, and is rebuilt from Kafka", folder)
        self._env = _open(folder, empty=damaged)

    def get(self, key: bytes) -> bytes | None:
        if self._turn.locked():
            with self._turn:  # only to wait for the writer: readers must not hold each other up
                pass
        with self._env.begin() as txn:
            return txn.get(key if len(key) <= MAX_KEY else _shorten(key))

    def get_all(self, keys: Iterable[bytes]) -> list[bytes | None]:
        stored = [key if len(key) <= MAX_KEY else _shorten(key) for key in keys]
        with self._turn, self._env.begin() as txn:
            return list(map(txn.get, stored))

    def values(self, prefix: bytes) -> Iterator[bytes]:
        return self._scan(prefix, keys=False)

    def keys(self, prefix: bytes) -> Iterator[bytes]:
        return self._scan(prefix, keys=True)

    def _scan(self, prefix: bytes, *, keys: bool) -> Iterator[bytes]:
        """Reads a page at a time, since an open reader keeps LMDB from using freed pages again."""
        start = prefix
        while True:
            with self._env.begin() as txn:
                cursor = txn.cursor()
                page = []
                for key in islice(cursor.iternext(values=False), _PAGE) if cursor.set_range(start) else ():
                    if not key.startswith(prefix):
                        break
                    page.append(key if keys else cursor.value())
                    start = key + b"\0"
            yield from page
            if len(page) < _PAGE:
                return

    def write(self, changes: Changes) -> None:
        """All of the changes or none."""
        try:
            with self._env.begin(write=True) as txn, self._turn:  # no reader waits for the disk
                checksum = int(txn.get(_CHECKSUM) or 0)
                for key, value in changes.items():
                    if len(key) > MAX_KEY:
                        key = _shorten(key)
                    old = txn.pop(key) if value is None else txn.replace(key, value)
                    seed = crc32(key)
                    checksum += 0 if value is None else crc32(value, seed)
                    checksum -= 0 if old is None else crc32(old, seed)
                txn.put(_CHECKSUM, b"%d" % checksum)
        except lmdb.MapFullError:
            raise StreamhealError(
                f"{self._folder} (state_dir) has outgrown its {_map_size() >> 20:,} MiB of address space, "
                "which is at most a quarter of what `ulimit -v` allows"
            ) from None
        except lmdb.Error as error:
            raise StreamhealError(f"cannot write to {self._folder} (state_dir): {error}") from error

    def clear(self) -> None:
        self._env.close()
        self._env = _open(self._folder, empty=True)

    def close(self, *, seal: bool = True) -> None:
        if seal:
            with suppress(OSError, lmdb.Error):  # without a seal, the next start is only slower
                self._env.sync(True)
                before = time.time() - 2  # or a write within the same tick of the clock would not show
                os.utime(self._folder / _DATA, (before, before))
                (self._folder / _SEAL).write_bytes(_identity(self._folder))
        self._env.close()


def _shorten(key: bytes) -> bytes:
    return key[: MAX_KEY - 32] + hashlib.sha256(key).digest()


def _map_size() -> int:
    """Under `ulimit -v`, the stores of the catalog and the ledger leave half to the rest of the process."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return _MAP_SIZE if limit == resource.RLIM_INFINITY else min(_MAP_SIZE, limit // 4 >> 20 << 20)


def _open(folder: Path, *, empty: bool = False) -> lmdb.Environment:
    """Only LMDB's own files are ever removed: state_dir may name a folder that holds the user's too."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in _FILES if empty else ():
            (folder / name).unlink(missing_ok=True)
        # LMDB would map a sparse lock file, and on a full disk its first write there ends in SIGBUS.
        with (folder / _LOCK).open("ab") as lock:
            lock.write(bytes(max(0, _LOCK_BYTES - lock.tell())))
        return lmdb.open(str(folder), map_size=_map_size(), sync=False, metasync=False, max_spare_txns=8)
    except (OSError, lmdb.Error) as error:
        raise StreamhealError(f"cannot use {folder} (state_dir): {error}") from None


def _identity(folder: Path) -> bytes:
    stat = (folder / _DATA).stat()
    return b"%d %d" % (stat.st_size, stat.st_mtime_ns)


def _break_seal(folder: Path) -> bool:
    """Whether the file is as a close left it. The seal is gone for good before anything is written."""
    try:
        with (folder / _SEAL).open("r+b") as seal:
            was = seal.read()
            seal.truncate(0)
            os.fsync(seal.fileno())
        return was == _identity(folder)
    except OSError:
        return False


def _is_sound(folder: Path) -> bool:
    """Asks a child process, because reading a damaged LMDB file can kill the reader."""
    try:
        child = subprocess.run(
            [sys.executable, "-m", __name__, str(folder)], capture_output=True, timeout=100
        )
    except subprocess.TimeoutExpired:
        return False
    return child.returncode == 0


def _matches_checksum(folder: Path) -> bool:
    with _open(folder).begin(write=True) as txn:
        expected = txn.get(_CHECKSUM) or b"0"
        txn.put(_CHECKSUM, expected)  # a write walks the list of free pages, which no read does
        found = sum(crc32(value, crc32(key)) for key, value in txn.cursor() if key != _CHECKSUM)
    return found == int(expected)


if __name__ == "__main__":
    sys.exit(not _matches_checksum(Path(sys.argv[1])))
