"""Logs in to Amazon MSK with IAM, by a token that AWS's signer makes from the usual AWS credentials."""

from importlib.util import find_spec
from typing import Any

from cachetools.func import ttl_cache

from streamheal.errors import SettingsError, TryAgainError


def require_signer() -> None:
    if find_spec("aws_msk_iam_sasl_signer") is None:
        raise SettingsError("kafka.msk_iam needs the aws extra: pip install 'streamheal[aws]'")


def login_config(region: str) -> dict[str, Any]:
    """A client's settings. Raises TryAgainError while there are no credentials."""
    require_signer()
    _token(region)  # librdkafka would only say that it has no token, and not why
    return {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "OAUTHBEARER",
        "oauth_cb": lambda _config: _token(region),
    }


@ttl_cache(ttl=60)
def _token(region: str) -> tuple[str, float]:
    """The token, and its expiry in epoch seconds. Clients share it, since making one can call STS."""
    from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

    try:
        token, expiry_ms = MSKAuthTokenProvider.generate_auth_token(region)
    except AttributeError:  # the signer does not check that botocore found any
        raise TryAgainError("kafka.msk_iam: found no AWS credentials") from None
    except Exception as error:  # only its kind, since its text may hold a secret
        raise TryAgainError(f"kafka.msk_iam: could not get AWS credentials: {type(error).__name__}") from None
    return token, expiry_ms / 1000
