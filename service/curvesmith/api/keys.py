"""API keys, sent as bearer tokens."""

import hmac
from collections.abc import Iterable
from hashlib import sha256

from pydantic import SecretStr

from curvesmith.api.refusals import Unauthorized


class Keys:
    def __init__(self, keys: Iterable[SecretStr]) -> None:
        self._digests = [sha256(key.get_secret_value().encode()).digest() for key in keys]

    def check(self, authorization: bytes) -> None:
        """With no keys set, everyone is let in."""
        if not self._digests:
            return
        scheme, _, token = authorization.partition(b" ")
        # Digests are all of one length and every one is compared, so the time taken tells nothing of a key.
        digest = sha256(token.strip()).digest()
        matches = sum(hmac.compare_digest(digest, known) for known in self._digests)
        if scheme.lower() != b"bearer" or not matches:
            raise Unauthorized(
                "This service needs a valid API key; send it as 'Authorization: Bearer <key>'."
            )
