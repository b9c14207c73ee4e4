"""An aspect's JSON, read and written so that every value stays as it was."""

from typing import Any

import msgspec

from streamheal.errors import UnreadableError

# A float is kept as its text, so that none is rounded on the way through.
_decode = msgspec.json.Decoder(float_hook=msgspec.Raw).decode
dump_aspect = msgspec.json.Encoder().encode


def parse_aspect(text: bytes | str) -> Any:
    try:
        return _decode(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UnreadableError("bad_json", f"the aspect is not JSON: {error}") from None
    except RecursionError:
        raise UnreadableError("bad_json", "the aspect is nested too deeply") from None
