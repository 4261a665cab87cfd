import pytest

from evalkit.domain.errors import Invalid
from evalkit.domain.oauth import PREFIX, read_oauth

GOOD = {"ISSUER": "https://id.example/", "RESOURCE": "https://evalkit.example/mcp"}


def read(given):
    return read_oauth({PREFIX + name: value for name, value in given.items()})


def test_oauth_is_off_until_set_and_then_expects_tokens_for_this_server():
    assert read({"ISSUER": ""}) is None
    settings = read(GOOD)
    assert (settings["issuer"], settings["audience"]) == (GOOD["ISSUER"], GOOD["RESOURCE"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ISSUER": ""}, "needs EVALKIT_MCP_OAUTH_ISSUER to be an https:// URL"),
        ({"JWKS_URL": "http://id.example/keys"}, "EVALKIT_MCP_OAUTH_JWKS_URL to be an https://"),
        ({"RESOURCE": "https://evalkit.example"}, "like https://HOST/mcp"),
        ({"SCOPE": "read"}, 'did you mean "EVALKIT_MCP_OAUTH_SCOPES"'),
    ],
)
def test_a_wrong_setting_is_named(change, message):
    with pytest.raises(Invalid, match=message):
        read(GOOD | change)
