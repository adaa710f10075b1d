"""Takes out of a run's texts what should not be published: secrets, addresses and local folders."""

import re
from collections.abc import Mapping

from memobench.cards.card import MAX_TEXT
from memobench.core.identity import digest
from memobench.core.policy_spec import policy_identity
from memobench.policies.server_spec import without_secrets

_SECRET_NAME = re.compile(r"(key|token|secret|password|passwd|credentials?)$|^auth(orization)?$")
_SECRET_VALUE = re.compile(
    r"(?i)((?:(?:(?<![a-z])|api)key|token|secret|password|passwd)\s*[=:]\s*|bearer\s+)[^\s&,;]+"
)
_API_KEY = re.compile(r"\b(?:sk-|hf_|gh[pousr]_)(?=[\w-]*[A-Z0-9])[\w-]{20,}")
_ADDRESS = re.compile(r"(?i)\b[a-z][a-z0-9+.-]{0,30}://[^\s/?]+(/[^\s?]*)?(\?\S*)?")
_FOLDERS = re.compile(
    r"(?:^|(?<=[\s=:,;@('\"]))(?:[A-Za-z]:|~[\w.-]*|\.{1,2})?[/\\](?=\S)"
    r"(?:[^=,;&]*[/\\](?=[^\s&]))?(?:[^\s&]*[/\\](?=[^\s&]))?"
)
"""The start of a path, up to its last part. A name such as `google/siglip` does not start as a path does."""


def public_text(text: str) -> str:
    """Returns the text with only the last part of each path and address, and nothing like a key."""
    text = _ADDRESS.sub(lambda match: "…/" + (match[1] or "").rstrip("/").rpartition("/")[2], text)
    text = _FOLDERS.sub("…/", re.sub("(?i)%2F|%5C", "/", text))
    return _API_KEY.sub("…", _SECRET_VALUE.sub(r"\1…", text))[:MAX_TEXT] or "…"


def public_label(label: str) -> str:
    """Returns `public_text`, with a digest if anything was cut, so that different labels stay different."""
    public = public_text(label)
    return label if public == label else f"{public[: MAX_TEXT - 16]} #{digest(label)[:8]}"


def public_policy(stored_name: str) -> str:
    """Returns a policy's stored name without its servers, its folders and a plugin's arguments."""
    if stored_name.startswith("py:"):
        target = re.sub(r"^([\w.-]+)\(.*\)\Z", r"\1(…)", stored_name[3:])
        return public_text("py:" + re.split(r"[/\\]", target)[-1])
    if "://" in stored_name:
        dialect, _, rest = policy_identity(without_secrets(stored_name)).partition("://")
        query = rest.partition("?")[2]
        return f"{dialect}://…{'?' + public_text(query) if query else ''}"[:MAX_TEXT]
    return public_text(stored_name)


def public_tags(tags: Mapping[str, str]) -> dict[str, str]:
    return {key: public_text(value) for key, value in tags.items() if not _SECRET_NAME.search(key)}
