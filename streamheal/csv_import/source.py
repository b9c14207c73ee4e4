"""Opens the file to import: a path, standard input, or an object in a cloud store."""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedRandom, BufferedReader
from pathlib import Path
from typing import BinaryIO, NamedTuple

from streamheal.errors import SettingsError, StreamhealError

_URL = re.compile(r"([a-zA-Z][\w+.-]+)://(.*)", re.DOTALL)
_SECRET = re.compile(r"^[^/]*:.*@|\?.*=", re.DOTALL)
_EXTRAS = {"s3": "s3", "gs": "gcs", "abfs": "azure", "abfss": "azure"}
"""By URL scheme, the extra that installs the library for that cloud's object store."""
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a ZIP archive: save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook: save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip: unpack it, or pipe it in",
}


class ImportFile(NamedTuple):
    """The file to import, open and seekable, with a name that is safe to show."""

    name: str
    file: BufferedReader | BufferedRandom


@contextmanager
def open_source(location: str) -> Iterator[ImportFile]:
    """Whatever cannot seek is first copied to a temporary file, so a broken download is never half read."""
    name = "standard input" if location == "-" else location
    file: BufferedReader | BufferedRandom
    with ExitStack() as stack:
        try:
            if url := _URL.fullmatch(location):
                file = _download(url[1].lower(), url[2], stack)
            elif location == "-":
                file = _copy(sys.stdin.buffer, stack)
            else:
                file = stack.enter_context(Path(location).open("rb"))
                file = file if file.seekable() else _copy(file, stack)
        except OSError as error:
            raise SettingsError(f"cannot read {name.partition('?')[0]}: {error.strerror}") from None
        for magic, what in _NOT_TEXT.items():
            file.seek(0)
            if file.read(len(magic)) == magic:
                raise StreamhealError(f"{name} is {what}")
        yield ImportFile(name, file)


def _copy(stream: BinaryIO, stack: ExitStack) -> BufferedRandom:
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy, 1 << 20)
    copy.seek(0)
    return copy


def _download(scheme: str, rest: str, stack: ExitStack) -> BufferedRandom:
    if (extra := _EXTRAS.get(scheme)) is None:
        raise SettingsError(
            f"cannot read {scheme}:// URLs: give a path, an s3://, gs:// or abfs:// URL, "
            "or - and pipe the file in"
        )
    if _SECRET.search(rest) or "::" in rest:
        raise SettingsError(
            f"give the plain {scheme}:// URL of one object, with no credentials or signature in it: "
            "the cloud's usual credentials are used"
        )
    import fsspec

    url = f"{scheme}://{rest}"
    options = {"anon": False} if extra == "azure" else {}  # or adlfs would not use the machine's identity
    try:
        filesystem, path = fsspec.url_to_fs(url, skip_instance_cache=True, **options)
        with filesystem.open(path, "rb") as remote:
            return _copy(remote, stack)
    except ImportError:
        raise SettingsError(
            f'{scheme}:// needs streamheal\'s `{extra}` extra: in its folder, run pip install ".[{extra}]"'
        ) from None
    except FileNotFoundError:
        cause = "there is no such object"
    except PermissionError:
        cause = "access was denied; check the credentials and what they may read"
    except Exception as error:
        # Each cloud's library has errors of its own, and their text can hold a key or a signed URL.
        cause = f"{type(error).__name__}; check the credentials, the region and the endpoint"
    raise StreamhealError(f"cannot read {url}: {cause}")
