"""Users, their tokens and their failed logins. Neither a password nor a token is stored."""

import hashlib
import math
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa
from cryptography.exceptions import InvalidKey
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from deployment_strategies.errors import ShipyardError
from shipyard_store import tables
from shipyard_store.database import Database

USERS, TOKENS, FAILURES = tables.users.c, tables.tokens.c, tables.failed_logins.c
NAME = re.compile(r"\w[\w.@+-]{0,63}")  # of a user or a role
MIN_PASSWORD_LENGTH, MAX_PASSWORD_LENGTH = 8, 1024
THROTTLE_WINDOW = timedelta(minutes=5)
# The tightest limit is by address too, so that one stranger cannot lock a user out.
FAILURES_OF_USER_AT_ADDRESS, FAILURES_AT_ADDRESS, FAILURES_OF_USER = 10, 50, 100


class BadAccount(ShipyardError):
    pass


class UserExists(ShipyardError):
    def __init__(self, name: str) -> None:
        super().__init__(f"There is already a user {name}")


class UnknownUser(ShipyardError):
    def __init__(self, name: str) -> None:
        super().__init__(f"There is no user {name}")


class Throttled(ShipyardError):
    def __init__(self, wait_s: int) -> None:
        super().__init__(f"Too many failed logins; try again in {wait_s} s")
        self.wait_s = wait_s


@dataclass(frozen=True)
class User:
    name: str
    roles: list[str]


@dataclass(frozen=True)
class Session:
    user: User
    expires_at: datetime


def _hash(password: str) -> str:
    # OWASP's recommended cost.
    argon = Argon2id(salt=secrets.token_bytes(16), length=32, iterations=2, lanes=1, memory_cost=19 * 1024)
    return argon.derive_phc_encoded(password.encode())


def _hash_new(password: str) -> str:
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise BadAccount(f"A password has {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} characters")
    return _hash(password)


def _matches(password: str, stored: str | None) -> bool:
    if stored is None:
        _hash(password)  # An unknown user takes as long to refuse as a wrong password.
        return False
    try:
        Argon2id.verify_phc_encoded(password.encode(), stored)
    except InvalidKey:
        return False
    return True


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _check_names(noun: str, *names: str) -> None:
    if not all(map(NAME.fullmatch, names)):
        raise BadAccount(f"A {noun}'s name has 1 to 64 letters, digits and _.@+- and begins with a letter or digit")


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, password: str, roles: Sequence[str]) -> User:
        _check_names("user", name)
        _check_names("role", *roles)
        user = User(name, sorted(set(roles)))
        row = vars(user) | {"password_hash": _hash_new(password), "created_at": tables.now()}
        try:
            with self._database.writing() as connection:
                connection.execute(tables.users.insert(), row)
        except sa.exc.IntegrityError:
            raise UserExists(name) from None
        return user

    def exists(self, name: str) -> bool:
        with self._database.reading() as connection:
            return connection.scalar(sa.select(USERS.name).where(USERS.name == name)) is not None

    def users(self) -> list[User]:
        with self._database.reading() as connection:
            return [User(*row) for row in connection.execute(sa.select(USERS.name, USERS.roles).order_by(USERS.name))]

    def change(self, name: str, password: str | None = None, roles: Sequence[str] | None = None) -> User:
        """A new password revokes the user's tokens. New roles apply to them at once."""
        _check_names("role", *roles or ())
        password_hash = None if password is None else _hash_new(password)
        this_user = tables.users.update().where(USERS.name == name)
        with self._database.writing() as connection:
            user = _lock_user(connection, name)
            if password_hash:
                connection.execute(this_user.values(password_hash=password_hash))
                connection.execute(tables.tokens.delete().where(TOKENS.user_name == name))
                connection.execute(tables.failed_logins.delete().where(FAILURES.user_name == name))
            if roles is not None:
                user = User(name, sorted(set(roles)))
                connection.execute(this_user.values(roles=user.roles))
        return user

    def set_password(self, name: str, password: str) -> None:
        self.change(name, password)

    def delete(self, name: str) -> None:
        with self._database.writing() as connection:
            _lock_user(connection, name)
            connection.execute(tables.users.delete().where(USERS.name == name))

    def issue_token(self, name: str, lifetime_s: float) -> str:
        with self._database.writing() as connection:
            _lock_user(connection, name)
            return _add_token(connection, name, lifetime_s)

    def log_in(self, name: str, password: str, address: str, lifetime_s: float) -> str | None:
        """A new token, or None for a wrong name or password. Raises Throttled, without looking at the password."""
        password_hash = sa.select(USERS.password_hash).where(USERS.name == name)
        with self._database.reading() as connection:
            _refuse_if_throttled(connection, name, address)
            stored = connection.scalar(password_hash)
        matches = _matches(password, stored)
        with self._database.writing() as connection:
            # The password may have been changed while it was checked.
            if matches and connection.scalar(password_hash.with_for_update()) == stored:
                return _add_token(connection, name, lifetime_s)
            connection.execute(tables.failed_logins.delete().where(FAILURES.at < tables.now() - THROTTLE_WINDOW))
            connection.execute(tables.failed_logins.insert().values(user_name=name, address=address, at=tables.now()))
        return None

    def session(self, token: str) -> Session | None:
        query = (
            sa.select(USERS.name, USERS.roles, TOKENS.expires_at)
            .join(tables.tokens)
            .where(TOKENS.digest == _digest(token), TOKENS.expires_at > tables.now())
        )
        with self._database.reading() as connection:
            row = connection.execute(query).first()
        return Session(User(row.name, row.roles), row.expires_at) if row else None

    def revoke(self, token: str) -> None:
        with self._database.writing() as connection:
            connection.execute(tables.tokens.delete().where(TOKENS.digest == _digest(token)))

    def revoke_all(self, name: str) -> None:
        with self._database.writing() as connection:
            _lock_user(connection, name)
            connection.execute(tables.tokens.delete().where(TOKENS.user_name == name))


def _lock_user(connection: sa.Connection, name: str) -> User:
    row = connection.execute(sa.select(USERS.name, USERS.roles).where(USERS.name == name).with_for_update()).first()
    if row is None:
        raise UnknownUser(name)
    return User(*row)


def _add_token(connection: sa.Connection, name: str, lifetime_s: float) -> str:
    token = secrets.token_hex(32)  # Hexadecimal, since one that began with a dash would be read as an option.
    now = tables.now()
    connection.execute(tables.tokens.delete().where(TOKENS.user_name == name, TOKENS.expires_at <= now))
    row = {"digest": _digest(token), "user_name": name, "expires_at": now + timedelta(seconds=lifetime_s)}
    connection.execute(tables.tokens.insert(), row)
    return token


def _refuse_if_throttled(connection: sa.Connection, name: str, address: str) -> None:
    of_user, at_address = FAILURES.user_name == name, FAILURES.address == address
    since = tables.now() - THROTTLE_WINDOW
    for whose, allowed in (
        (of_user & at_address, FAILURES_OF_USER_AT_ADDRESS),
        (at_address, FAILURES_AT_ADDRESS),
        (of_user, FAILURES_OF_USER),
    ):
        recent = sa.select(FAILURES.at).where(whose, FAILURES.at > since).order_by(FAILURES.at.desc())
        if oldest := connection.scalar(recent.offset(allowed - 1).limit(1)):
            raise Throttled(math.ceil((oldest - since).total_seconds()))
