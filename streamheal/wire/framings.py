"""The framings that streamheal reads and writes. To add one, subclass `Codec` in a file, and list it here."""

from streamheal.settings import Settings
from streamheal.wire import confluent, glue
from streamheal.wire.codec import Codec

# The first that the settings choose is used. Confluent's is the default, so it stays last.
FRAMINGS: tuple[type[Codec], ...] = (
    glue.GlueCodec,
    confluent.ConfluentCodec,
)


def codec_for(settings: Settings, refresh_seconds: float = 60) -> Codec:
    """The codec for DataHub's topics. It connects to its registry at the first question."""
    return next(each for each in FRAMINGS if each.is_chosen(settings))(settings, refresh_seconds)
