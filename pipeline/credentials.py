"""What in a URL is a credential. Every message and stored URL follows this one rule."""

import re
from urllib.parse import unquote

_SECRET_NAME = re.compile(
    r".*((api|access|account).?key|token|secret|passw(or)?d|passphrase|signature|sess(ion)?.?id"
    r"|authorization|credential|.properties)"
    r"|(.*[_-])?(auth|hmac|jwt|pwd|sig)|key|pass|(app|auth|client|licen[cs]e|private|subscription).?key",
    re.IGNORECASE,
)
# A password may hold a slash, as S3's secret keys do. Azure's `container@account` is no secret.
LOGIN = re.compile(
    r"(?<=://)(?<!abfs://)(?<!abfss://)"
    r"(?:(?:(?<=s3://)[^/@:]*:|[^/@:]*:(?!\d+/))(?:(?!://)[^@])*[^/]*|[^/]*)@"
)
_URL = re.compile(r"://\S*")
_PARAMETER = re.compile(r"""(?<=[?&;#])([\w.%-]+)=([^&;#\s'"]+)""")


def is_secret(parameter: str) -> bool:
    """Whether a query's parameter of this name holds a credential."""
    return bool(_SECRET_NAME.fullmatch(unquote(parameter)))


def hidden(text: str, known_url: str = "") -> str:
    """`text` with `***` for the credentials of any URL in it, and for those of `known_url`.

    A library's message may quote the latter by themselves.
    """
    secrets = {login[:-1].partition(":")[2] for login in LOGIN.findall(known_url)}
    secrets |= {value for name, value in _PARAMETER.findall(known_url) if is_secret(name)}
    for secret in sorted(secrets.union(map(unquote, secrets)) - {""}, key=len, reverse=True):
        text = text.replace(secret, "***")
    return _URL.sub(lambda url: _PARAMETER.sub(_masked, LOGIN.sub(_masked_login, url[0])), text)


def _masked(parameter: re.Match[str]) -> str:
    return f"{parameter[1]}=***" if is_secret(parameter[1]) else parameter[0]


def _masked_login(login: re.Match[str]) -> str:
    user, has_password, _ = login[0].partition(":")
    # A name alone may be a token. Our own examples call it `user`.
    return f"{user}:***@" if has_password else "user@" if user == "user@" else "***@"
