"""Built-in authentication: users, and the part of Keystone's API that a client needs to log in."""

from falcon import Response
from pydantic import BaseModel, Field

from shipyard_api import views
from shipyard_api.operations import API, OPEN, Resource, operation
from shipyard_api.parameters import text
from shipyard_api.request import Request
from shipyard_runtime.errors import Invalid, NotFound, Unauthenticated
from shipyard_store.accounts import Accounts

MAX_ROLES = 100
SUBJECT = text("X-Subject-Token", "The token to revoke.", place="header")


class Credentials(BaseModel):
    name: str = Field(max_length=255)
    password: str


class PasswordMethod(BaseModel):
    user: Credentials


class TokenMethod(BaseModel):
    id: str


class Identity(BaseModel):
    password: PasswordMethod | None = None
    token: TokenMethod | None = None


class Auth(BaseModel):
    identity: Identity


class Login(BaseModel):
    """Keystone's request. Domains and scope are ignored."""

    auth: Auth


class NewUser(BaseModel, extra="forbid"):
    name: str
    password: str
    roles: list[str] = Field(max_length=MAX_ROLES)


class UserChange(BaseModel, extra="forbid"):
    password: str | None = None
    roles: list[str] | None = Field(None, max_length=MAX_ROLES)


class _BuiltIn(Resource):
    @property
    def accounts(self) -> Accounts:
        if self.runtime.settings.auth.mode != "builtin":
            raise NotFound("Built-in authentication is off", "This server's users and tokens are Keystone's")
        return Accounts(self.runtime.database)


class Tokens(_BuiltIn):
    path = "/v3/auth/tokens"

    @operation(OPEN, "Token", 201, body=Login)
    def on_post(self, req: Request, resp: Response) -> None:
        """Log in. The token is in X-Subject-Token."""
        token = self._token_for(req.read_json(Login).auth.identity, req.remote_addr)
        if not (token and (session := self.accounts.session(token))):
            raise Unauthenticated("Unauthenticated", "The name, the password or the token is wrong")
        url = self.runtime.settings.public_url.rstrip("/") + API
        endpoints = [{"interface": interface, "url": url} for interface in ("public", "internal")]
        resp.set_header("X-Subject-Token", token)
        resp.media = {
            "token": {
                "expires_at": views.iso_time(session.expires_at),
                "user": {"id": session.user.name, "name": session.user.name},
                "roles": [{"id": role, "name": role} for role in session.user.roles],
                "catalog": [{"type": "shipyard", "name": "shipyard", "endpoints": endpoints}],
            }
        }

    def _token_for(self, identity: Identity, address: str) -> str | None:
        if identity.password:
            user = identity.password.user
            return self.accounts.log_in(user.name, user.password, address, self.runtime.settings.auth.token_lifetime_s)
        if identity.token:
            return identity.token.id  # The same one: a copy would outlive its expiry or its revocation.
        raise Invalid("Invalid login", "auth.identity needs password or token")

    @operation(OPEN, status=204, takes=[SUBJECT])
    def on_delete(self, req: Request, resp: Response) -> None:
        """Revoke a token. Whoever holds it may do so."""
        if not ((token := SUBJECT.read(req)) and self.accounts.session(token)):
            raise Unauthenticated("Unauthenticated", "The request needs a valid token in X-Subject-Token")
        self.accounts.revoke(token)


class Users(_BuiltIn):
    path = f"{API}/users"

    @operation("list_users", "Users")
    def on_get(self, req: Request, resp: Response) -> None:
        """The users and their roles."""
        resp.media = [vars(user) for user in self.accounts.users()]

    @operation("manage_users", "User", 201, body=NewUser)
    def on_post(self, req: Request, resp: Response) -> None:
        """Add a user."""
        body = req.read_json(NewUser)
        user = self.accounts.create(body.name, body.password, body.roles)
        self.audit(req, "create_user", f"{user.name}, roles {user.roles}")
        resp.media = vars(user)


class User(_BuiltIn):
    path = f"{API}/users/{{name}}"

    @operation("manage_users", "User", body=UserChange)
    def on_patch(self, req: Request, resp: Response, name: str) -> None:
        """Change a user's roles or password. A new password revokes the user's tokens."""
        body = req.read_json(UserChange)
        user = self.accounts.change(name, body.password, body.roles)
        self.audit(req, "change_user", f"{name}, roles {user.roles}" + (", new password" if body.password else ""))
        resp.media = vars(user)

    @operation("manage_users", status=204)
    def on_delete(self, req: Request, resp: Response, name: str) -> None:
        """Remove a user and the user's tokens."""
        self.accounts.delete(name)
        self.audit(req, "delete_user", name)


class UserTokens(_BuiltIn):
    path = f"{User.path}/tokens"

    @operation("manage_users", status=204)
    def on_delete(self, req: Request, resp: Response, name: str) -> None:
        """Revoke all of a user's tokens."""
        self.accounts.revoke_all(name)
        self.audit(req, "revoke_tokens", name)


RESOURCES = (Tokens, Users, User, UserTokens)
