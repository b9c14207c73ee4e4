"""Errors, named for the reaction they call for."""


class StreamhealError(Exception):
    """Stop, and show the message without a traceback: it names the place and the cause."""


class SettingsError(StreamhealError):
    """Stop with exit code 2: the settings or the arguments need a change."""


class TryAgainError(StreamhealError):
    """Something that streamheal depends on is away. A loop backs off; a command fails."""


class UnreadableError(StreamhealError):
    """Count the record by `reason`, and let it go on as it came."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
