"""Encryption at rest."""

import hashlib
import hmac
import zlib
from collections.abc import Sequence

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from deployment_strategies.errors import ShipyardError


def new_key() -> str:
    return Fernet.generate_key().decode()


class Sealer:
    """The first key encrypts and signs. Every key decrypts and verifies, which is what lets them be rotated."""

    def __init__(self, keys: Sequence[str]) -> None:
        try:
            self._fernet = MultiFernet([Fernet(key) for key in keys])
        except ValueError:
            raise ShipyardError(
                "encryption_keys needs at least one key, each as `shipyard keys new` prints it"
            ) from None
        self._signing_keys = [hashlib.sha256(b"signing:" + key.encode()).digest() for key in keys]

    def seal(self, clear: bytes) -> bytes:
        return self._fernet.encrypt(zlib.compress(clear, 1))

    def open(self, sealed: bytes) -> bytes:
        try:
            return zlib.decompress(self._fernet.decrypt(sealed))
        except InvalidToken:
            raise ShipyardError(
                "none of encryption_keys opens the stored data; put back the key that sealed it"
            ) from None

    def signatures(self, text: str) -> list[str]:
        return [hmac.new(key, text.encode(), "sha256").hexdigest() for key in self._signing_keys]
