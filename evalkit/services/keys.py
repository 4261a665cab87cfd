"""Stored API keys. They are encrypted, and no call returns them."""

import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from evalkit.domain.errors import Conflict
from evalkit.domain.names import check_api_key

PURPOSE = "stored keys"
_NONCE_BYTES = 12


class Keys:
    """Build it with `Keys(settings.key_for(PURPOSE))`."""

    def __init__(self, secret: bytes) -> None:
        self._cipher = AESGCM(secret)

    def encrypt(self, key: str) -> bytes | None:
        """What to store; None for no key."""
        if not key:
            return None
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, check_api_key(key, "the key").encode(), None)

    def opens(self, stored: bytes) -> bool:
        try:
            self.decrypt(stored, "")
        except Conflict:
            return False
        return True

    def decrypt(self, stored: bytes | None, owner: str) -> str | None:
        """`owner` names whose key it is in the error, such as `agent "support@dev"`."""
        if stored is None:
            return None
        try:
            return self._cipher.decrypt(stored[:_NONCE_BYTES], stored[_NONCE_BYTES:], None).decode()
        except InvalidTag:
            raise Conflict(
                f"the key of {owner} was stored under another EVALKIT_SECRET_KEY; "
                "restore that setting, or store the key again with --api-key-env"
            ) from None
