"""Values that stay in environment variables. Whatever is stored or shown holds only `${NAME}`."""

import os
import re
from collections.abc import Callable, MutableMapping
from typing import Any
from urllib.parse import quote

_REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")
_SECRET_NAME = re.compile(
    r"(^|_)(secrets?|password|passwd|pwd|passphrase|credentials?|authorization|apikey"
    r"|(api|access|secret|private|licen[cs]e|auth|account|subscription)_key(_id)?"
    r"|(api|access|auth|bearer|refresh|session|secret|hf|github)_token)$|^(token|auth)$"
)
_SECRET_IN_URL = re.compile(
    r"(://[^/\s:@]*:)([^\s@]+)(?=@)|([?&;](?:api_?key|key|token|sig|secret|password|pwd)=)([^&;\s]+)",
    re.IGNORECASE,
)
_SHORTEST = 4  # Cutting a shorter value out of a message would only garble it.

_revealed: set[str] = set()


def hide(kwargs: dict[str, Any], variables: MutableMapping[str, str]) -> dict[str, Any]:
    """The keyword arguments, with each that is plainly a secret moved into `variables`."""

    def reference(words: str, secret: str) -> str:
        if _REFERENCE.search(secret):
            return secret
        name = stem = f"RL_PARETO_{words.upper()}"
        while variables.setdefault(name, secret) != secret:
            name = f"{stem}_{len(variables)}" if name == stem else f"{name}_"
        return f"${{{name}}}"

    def hidden(keys: tuple[str, ...], text: str) -> str:
        names = [re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+", "_", key).lower() for key in keys]
        if text and any(map(_SECRET_NAME.search, names)):
            return reference(names[-1], text)
        return _SECRET_IN_URL.sub(
            lambda m: (m[1] or m[3]) + reference(f"{names[-1]}_secret", m[2] or m[4]), text
        )

    return _map_texts(kwargs, hidden)


def reveal(value: Any) -> Any:
    """The value, with each `${NAME}` in it filled in from the environment. `$${` stays as `${`."""

    def fill(match: re.Match[str]) -> str:
        if match[1]:
            return match[0][1:]
        if match[2] not in os.environ:
            raise ValueError(f"Set the environment variable {match[2]}: its value is never stored.")
        _revealed.add(os.environ[match[2]])
        return os.environ[match[2]]

    return _map_texts(value, lambda _, text: _REFERENCE.sub(fill, text))


def portable(value: Any) -> Any:
    """The value in a form that `reveal` can fill in where the variables are not set."""
    return _map_texts(reveal(value), lambda _, text: re.sub(r"\$(?=\{[A-Za-z_]\w*\})", "$$", text))


def variables_in(value: Any) -> dict[str, str]:
    """The environment variables that `reveal` needs, for a process that lacks ours."""
    names = (name for escape, name in _REFERENCE.findall(repr(value)) if not escape)
    return {name: reveal(f"${{{name}}}") for name in names}


def scrub(text: str) -> str:
    """The text without any value that this process has revealed."""
    for secret in sorted(_revealed, key=len, reverse=True):
        for form in (secret, repr(secret)[1:-1], quote(secret, safe="")):
            text = text.replace(form, "***") if len(secret) >= _SHORTEST else text
    return text


def _map_texts(
    value: Any, change: Callable[[tuple[str, ...], str], str], keys: tuple[str, ...] = ()
) -> Any:
    if type(value) is dict:
        return {key: _map_texts(item, change, (*keys, str(key))) for key, item in value.items()}
    if type(value) is list:
        return [_map_texts(item, change, keys) for item in value]
    return change(keys, value) if isinstance(value, str) else value
