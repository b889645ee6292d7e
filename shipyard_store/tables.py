"""The schema. A change here needs a migration in migrations/versions."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa


class Moment(sa.TypeDecorator[datetime]):
    """A UTC time that comes back with its zone from either database."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC)


def _required(name: str, *details: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *details, nullable=False, **options)


def _action_id(**options: Any) -> sa.Column[Any]:
    return _required("action_id", sa.Text, sa.ForeignKey("actions.id"), **options)


# Every column named `sealed` holds ciphertext; key rotation finds them by that name.
metadata = sa.MetaData()

# One row. Writers of documents update it first, which makes them take turns on PostgreSQL as they do on SQLite.
site = sa.Table("site", metadata, sa.Column("id", sa.Integer, primary_key=True), _required("writes", sa.Integer))

contents = sa.Table(
    "contents",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    # Equal for uploads that differ only in comments, order or files. A digest would let a weak password be guessed.
    _required("edition", sa.Text),
    _required("sealed", sa.LargeBinary),
)

revisions = sa.Table(
    "revisions",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    _required("created_at", Moment),
    _required("user_name", sa.Text),
)

collections = sa.Table(
    "collections",
    metadata,
    sa.Column("revision_id", sa.Integer, sa.ForeignKey("revisions.id"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    _required("content_id", sa.Text, sa.ForeignKey("contents.id")),
)

tags = sa.Table(
    "tags",
    metadata,
    sa.Column("tag", sa.Text, primary_key=True),
    sa.Column("revision_id", sa.Integer, sa.ForeignKey("revisions.id"), primary_key=True),
)

actions = sa.Table(
    "actions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _required("name", sa.Text),
    _required("parameters", sa.JSON),
    _required("user_name", sa.Text),
    _required("context_marker", sa.Text),
    _required("created_at", Moment, index=True),
    sa.Column("revision_id", sa.Integer, sa.ForeignKey("revisions.id")),
    sa.Column("allow_intermediate_commits", sa.Boolean),
    sa.Column("retry_of", sa.Text),
    sa.Column("idempotency_key", sa.Text),
    _required("simulated", sa.Boolean),
    _required("applies_revision", sa.Boolean),
    # 1 while an action that needs the site to itself is open. The database allows only one.
    sa.Column("site_lock", sa.Integer, unique=True),
    _required("paused", sa.Boolean),
    sa.Column("ended_at", Moment),
    sa.Column("succeeded", sa.Boolean),
    _required("handed_over", sa.Boolean),
    # When the reconciler should next attend to it. Null once there is nothing left to do.
    sa.Column("attend_at", Moment, index=True),
    _required("progress_version", sa.Integer),
    sa.UniqueConstraint("user_name", "idempotency_key"),
)

outlines = sa.Table("outlines", metadata, _action_id(primary_key=True), _required("outline", sa.JSON))

steps = sa.Table(
    "steps",
    metadata,
    _action_id(primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    _required("position", sa.Integer),
    sa.Column("state", sa.Text),
    # The fencing token: only the copy that holds the newest number may write.
    _required("try_number", sa.Integer),
    _required("crashes", sa.Integer),
    sa.Column("started_at", Moment),
    sa.Column("ended_at", Moment),
    sa.Column("failure", sa.Text),
)

log_lines = sa.Table(
    "log_lines",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _action_id(),
    _required("step", sa.Text),
    _required("try_number", sa.Integer),
    _required("at", Moment),
    _required("text", sa.Text),
    sa.Index("ix_log_lines_step", "action_id", "step", "try_number"),
)

notes = sa.Table(
    "notes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _action_id(index=True),
    sa.Column("step", sa.Text),
    _required("sub_type", sa.Text),
    _required("subject", sa.Text),
    _required("text", sa.Text),
    _required("verbosity", sa.Integer),
    sa.Column("details", sa.Text),
    _required("at", Moment),
)

validations = sa.Table(
    "validations",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _action_id(index=True),
    _required("name", sa.Text),
    _required("details", sa.Text),
)

audit = sa.Table(
    "audit",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("action_id", sa.Text, sa.ForeignKey("actions.id"), index=True),
    _required("command", sa.Text),
    _required("detail", sa.Text),
    _required("user_name", sa.Text),
    _required("at", Moment),
)

progress = sa.Table(
    "progress",
    metadata,
    sa.Column("scope", sa.Text, primary_key=True),  # an action's id, or "site"
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("data", sa.Text),
    sa.Column("sealed", sa.LargeBinary),
)

# By gate and not by action: a node installed later still needs what an earlier one published.
signals = sa.Table(
    "signals",
    metadata,
    sa.Column("gate", sa.Text, primary_key=True),
    sa.Column("sender", sa.Text, primary_key=True),
    _action_id(),
    _required("success", sa.Boolean),
    _required("reason", sa.Text),
    _required("sealed", sa.LargeBinary),
)

decisions = sa.Table(
    "decisions",
    metadata,
    _action_id(primary_key=True),
    sa.Column("gate", sa.Text, primary_key=True),
    _required("approved", sa.Boolean),
    _required("user_name", sa.Text),
    _required("reason", sa.Text),
)

# Webhook calls that are owed, written in the transaction that caused them.
events = sa.Table(
    "events",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _action_id(),
    _required("kind", sa.Text),
    sa.Column("gate", sa.Text),
    _required("attempts", sa.Integer),
    _required("attend_at", Moment),
)

users = sa.Table(
    "users",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    _required("password_hash", sa.Text),
    _required("roles", sa.JSON),
    _required("created_at", Moment),
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    _required("user_name", sa.Text, sa.ForeignKey("users.name", ondelete="CASCADE"), index=True),
    _required("expires_at", Moment),
)

failed_logins = sa.Table(
    "failed_logins",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _required("user_name", sa.Text, index=True),
    _required("address", sa.Text, index=True),
    _required("at", Moment),
)
