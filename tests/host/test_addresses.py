import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.fetch.network import without_secrets


@given(
    scheme=st.sampled_from(["https", "s3", "git+ssh", "simplecache::gs"]),
    password=st.text("aZ19/@#?:%+.", max_size=12),
    place=st.sampled_from(["bucket/x", "example.org", "example.org:81/a/b.pt", "[::1]:81/a"]),
    tail=st.sampled_from(["", "?sig=abc", "#key", "?to=me@example.org&sig=a/b#c"]),
)
def test_an_address_loses_its_credentials_query_and_fragment(scheme, password, place, tail):
    public = f"{scheme}://{place}"
    assert without_secrets(f"{scheme}://user:{password}@{place}{tail}") == public
    assert without_secrets(f"{scheme}://token@{place}{tail}") == public
    assert without_secrets(public + tail) == public


@pytest.mark.parametrize(
    "address",
    [
        "https://example.org/model@v2/a.pt",
        "http://127.0.0.1:8000/model@v2/a.pt",
        "file:///data/a@b.pt",
        "hf:owner/model@main",
    ],
)
def test_an_address_without_secrets_is_unchanged(address):
    assert without_secrets(address) == address


def test_an_address_inside_another_loses_its_password():
    assert without_secrets("https://proxy/ftp://me:pw@host/a") == "https://proxy/ftp://host/a"
