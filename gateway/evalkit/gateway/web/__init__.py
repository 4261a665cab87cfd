"""The web UI. Like the API, it calls the services under the user's token and holds no rules."""
