"""The secrets in web addresses: a name and a password before the host, and a query, which may hold a signature."""

import re
from urllib.parse import parse_qsl, quote, unquote, urlsplit

# A path drops one of the two slashes. The second form is of a password with a slash or a question mark in it, and the
# third of one with spaces.
_LOGIN = re.compile(
    r"""(?P<scheme>\b(?:https?|s3|ftp):/+)
    (?P<login> [^/?\s"]* | [^/\s":\[]* : (?!\d+[/?]) [^\s"]* | [^/\s":\[]* : (?!\d+\b) [^\n"@]* ) @""",
    re.IGNORECASE | re.VERBOSE,
)
_QUERY_END = r"""[^\s"']*[^\s"'.,:;)]"""  # which leaves the punctuation of a sentence
_QUERY_OF_ADDRESS = re.compile(rf"""(\b(?:https?|s3|ftp):/[^\s"'?]*)\?{_QUERY_END}""", re.IGNORECASE)
_QUERY_OF_PATH = re.compile(rf"""( url: /[^\s"'?]*)\?{_QUERY_END}""")  # as urllib3's errors give it

# The parameters with which Amazon, Google, Azure and most other servers sign an address
_SIGNING_PARAMETER = re.compile(
    r"x-(amz|goog)-.*|.*(signature|token|key|expires|credential|auth).*|policy|googleaccessid"
    r"|sig|s[eprtvi]|sdd|s[ai]p|spr|srt|ss|sk(oid|tid|[tesv])",
    re.IGNORECASE,
)


def without_secrets(text: str) -> str:
    """Return a text without the logins and the queries of the addresses in it."""
    text = without_login(text)
    for query in (_QUERY_OF_ADDRESS, _QUERY_OF_PATH):
        text = query.sub(r"\1", text)
    return text


def choosing_parameters(address: str) -> list[tuple[str, str]]:
    """Return the part of an address's query that may choose a file. It is not safe to show."""
    parameters = parse_qsl(urlsplit(address).query, keep_blank_values=True)
    return sorted((name, value) for name, value in parameters if not _SIGNING_PARAMETER.fullmatch(name))


def without_login(text: str) -> str:
    return _LOGIN.sub(r"\g<scheme>", text)


def without_query(address: str) -> str:
    """Return an address up to the end of its path, with no login and no escapes."""
    return unquote(without_login(address).partition("#")[0].partition("?")[0])


def login_of(address: str) -> str | None:
    """Return an address's name and password as "name:password", if it has any."""
    match = _LOGIN.match(address)
    return unquote(match["login"]) if match else None


def with_escaped_login(address: str) -> str:
    """Return an address in which a password that was typed with marks such as / or @ is escaped, as libraries need."""
    match = _LOGIN.match(address)
    if match is None:
        return address
    return f"{match['scheme']}{quote(unquote(match['login']), safe=':')}@{address[match.end() :]}"
