"""A spec as its job's page and record show it: every default filled in, and whatever may be a secret masked."""

import re
from collections.abc import Iterable
from typing import Any

from yarnml.spec.resolved import ResolvedSpec

_MASK = "***"
_WORDS = r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|(?:api|access|private|secret|[_-])key)"
_SECRET_NAME = re.compile(rf"(?i){_WORDS}(?![a-z])")
_FLAG = rf"(?<![\w-])--?[\w-]*{_WORDS}"
_SECRET_AFTER = re.compile(
    rf"""(?ix) ( ://[^/\s:@]*: ) [^/\s@]+ (?=@)        # a URL's password
             | ( https?://[^\s?'"]*\? ) [^\s'"]+       # a signed URL's query
             | ( {_WORDS} (?: = | ["']:\s* ) | {_FLAG}\s+ )  # what follows an assignment, a JSON key or a flag,
               (?!"?\$|-) (?:"[^"]*"|'[^']*'|\S+)      # unless that is a variable or the next flag"""
)
_SHORTEST_GUESS = 6  # a shorter value is masked under its own name, but would match too much elsewhere


def shown_spec(job: ResolvedSpec, secrets: Iterable[str]) -> dict[str, Any]:
    document, hidden = _with_names_masked(job, secrets)
    return dict(_masked(document, hidden))


def shown_command(job: ResolvedSpec, secrets: Iterable[str], words: list[str]) -> list[str]:
    """A command line that made this job."""
    return list(_masked(words, _with_names_masked(job, secrets)[1]))


def _with_names_masked(job: ResolvedSpec, secrets: Iterable[str]) -> tuple[dict[str, Any], list[str]]:
    """And the values to mask wherever else they stand, the longest first."""
    keys = job.spec.model_copy(update={"name": job.name, "roles": job.roles, "params": job.params})
    document = keys.model_dump(mode="json", exclude_none=True)
    mappings = [document["params"], document["env"], *(role["env"] for role in document["roles"].values())]
    for file in (file for scope in (document, *document["roles"].values()) for file in scope["files"].values()):
        file |= {"text": _MASK} if "text" in file else {}  # of any format, so nothing says which part is a secret
    for headers in (role["health"]["headers"] for role in document["roles"].values() if "health" in role):
        headers |= {name: _MASK for name, value in headers.items() if isinstance(value, str)}
    hidden = set(filter(None, secrets))
    for mapping in mappings:
        for name in filter(_SECRET_NAME.search, mapping):
            if len(mapping[name]) >= _SHORTEST_GUESS:
                hidden.add(mapping[name])
            mapping[name] = _MASK
    return document, sorted(hidden, key=len, reverse=True)


def _masked(value: Any, hidden: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, hidden) for key, item in value.items()}
    if isinstance(value, list):
        is_flag = [bool(re.fullmatch(f"(?i){_FLAG}", str(item))) for item in ["", *value]]
        return [_MASK if follows else _masked(item, hidden) for follows, item in zip(is_flag, value, strict=False)]
    if isinstance(value, str):
        for secret in hidden:
            value = value.replace(secret, _MASK)
        return _SECRET_AFTER.sub(lambda match: (match[1] or match[2] or match[3]) + _MASK, value)
    return value
