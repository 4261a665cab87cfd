"""Users who are named for the role that a new shared workspace gives them."""

from tests.support.server import unique

PASSWORD = "a long enough password"
ROLES = ("viewer", "writer", "reviewer")


def new_user(server, prefix="user"):
    """A logged-in client, which also has `username` and `token`."""
    username = unique(prefix)
    server.admin.post("/api/users", {"username": username, "password": PASSWORD})
    api = server.login(username, PASSWORD)
    api.username, api.token = username, api.login.token
    return api


class Team:
    """Shared between tests, since hashing passwords is slow. To change a user, make a new one."""

    def __init__(self, server):
        self.admin = server.admin
        self.stranger, self.viewer, self.writer, self.reviewer = (
            new_user(server, role) for role in ("stranger", *ROLES)
        )

    def workspace(self, prefix="dev"):
        """The name of a new shared workspace. The stranger has no role in it."""
        name = self.admin.post("/api/workspaces", {"name": unique(prefix)})["name"]
        for role in ROLES:
            member = {"username": getattr(self, role).username, "roles": [role]}
            self.admin.post(f"/api/workspaces/{name}/members", member)
        return name
