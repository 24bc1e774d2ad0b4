"""Which credentials go where, and which links a logged-in crawl leaves alone."""

import pytest

from nutchscrapy.components.logins.auth_file import read_auth_file
from nutchscrapy.components.logins.credentials import Keyring, basic, read_logins
from nutchscrapy.components.logins.logout_links import is_logout_or_delete
from nutchscrapy.config import Config
from nutchscrapy.errors import InputError

ACTIONS = """
    /logout /Log-Out/ /users/sign_out /Account/LogOff /logout.php?x=1 /logout.html /wp-login.php?action=logout
    /index.php?title=Special:UserLogout /wiki/Special:UserLogout /?logout /posts/7/delete /delete/7
    /cart/remove?id=3 /deleteUser.do /delete-account /session/destroy /w?title=A&action=delete /x?delete=7
    /blog/7/delete /x?do=remove_item /remove_photo/12 /logout;jsessionid=1 /%6Cogout
"""
PAGES = """
    / /docs/sql-delete.html /wiki/Deleted_scenes /wiki/Delete /docs/api/delete /how-to-delete-an-account
    /search?q=delete /api/Element/remove.html /blogout /catalog-outlet /news/destroyer /x?deleted=1
    /x?delete=0 /w?title=Delete /tags/delete /remove-stains /login /signup /docs/logout.html
"""


@pytest.mark.parametrize("path", ACTIONS.split() + PAGES.split())
def test_actions_are_told_from_pages(path):
    assert is_logout_or_delete("https://example.test" + path) == (path in ACTIONS.split())


@pytest.mark.parametrize(
    ("site", "url", "is_sent"),
    [
        ("A.test", "http://a.test:81/", True),
        ("a.test", "https://www.a.test/", False),
        ("a.test", "https://a.test.b.test/", False),
        ("a.test:443", "https://a.test/", True),
        ("a.test:81", "http://a.test/", False),
        ("https://a.test", "http://a.test:443/", False),
        ("http://a.test/", "https://a.test/", True),
        ("bücher.test", "https://xn--bcher-kva.test/", True),
        ("[::1]:81", "http://[::1]:81/", True),
    ],
)
def test_scopes(site, url, is_sent):
    assert bool(Keyring(read_logins({site: {"token": "t"}}, "")).login_for(url, None)) == is_sent


def test_a_host_seeded_by_https_gets_nothing_over_http():
    keyring = Keyring(read_logins({"a.test": {"token": "t"}}, ""))
    keyring.add_seed_sites(["https://a.test"])
    assert keyring.is_downgrade("http://a.test/")
    keyring.add_seed_sites(["http://a.test"])
    assert not keyring.is_downgrade("http://a.test/")


@pytest.mark.parametrize(
    "given",
    [
        '{"a.test": hush}',
        ["hush"],
        {"a.test": "hush"},
        {"me:hush@a.test": {"token": "t"}},
        {"a.test/path": {"token": "hush"}},
        {"a.test": {"user": "me", "password": "hush"}},
        {"a.test": {"username": "hush", "password": None}},
        {"a.test": {"token": "hush\r\nX: y"}},
    ],
)
def test_a_mistake_is_named_without_the_secret(given):
    with pytest.raises(InputError, match="LOGINS") as caught:
        read_logins(given, "LOGINS")
    assert "hush" not in str(caught.value)


def auth_file(folder, entries):
    (folder / "httpclient-auth.xml").write_text(f"<auth-configuration>{entries}</auth-configuration>")
    return read_auth_file(Config(conf_dir=folder))


def test_the_auth_file_follows_nutchs_rules(tmp_path):
    logins, warnings = auth_file(
        tmp_path,
        """<credentials username="a" password="1"><default/><authscope host="x" port="81" realm="r"/>
             <authscope host="y" realm="r"/></credentials>
           <credentials username="b" password="2"><authscope host="x" port="81"/></credentials>
           <credentials authMethod="formAuth"><loginPostData><field/></loginPostData></credentials>""",
    )
    keyring = Keyring(logins)
    keyring.add_seed_sites(["http://y", "http://z"])
    assert keyring.login_for("http://x:81/", "r").authorization == basic("a", "1")
    assert keyring.login_for("http://x:81/", "other").authorization == basic("b", "2")
    assert keyring.login_for("http://z/", None).authorization == basic("a", "1")
    assert keyring.login_for("http://y/", "other") is keyring.login_for("http://w/", None) is None
    assert len(warnings) == 1 and ":4: not acted on: formAuth" in warnings[0]


@pytest.mark.parametrize("scope", ['hots="x"', 'host="x" port="http"', 'host="x/y"'])
def test_a_scope_that_cannot_be_read_is_refused(tmp_path, scope):
    with pytest.raises(InputError, match=r"auth\.xml:1: "):
        auth_file(tmp_path, f'<credentials username="a" password="1"><authscope {scope}/></credentials>')
