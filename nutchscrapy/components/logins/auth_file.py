"""Reading Nutch's `httpclient-auth.xml`."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from nutchscrapy.components.logins.credentials import Login, Scope, basic
from nutchscrapy.config import Config
from nutchscrapy.config.xml_reader import XmlReader
from nutchscrapy.text import printable, read_text

_SCOPE_ATTRIBUTES = {"host", "port", "realm", "scheme"}


def read_auth_file(config: Config) -> tuple[list[Login], list[str]]:
    """The Basic entries, and a warning for each thing that is not acted on."""
    path = (config.conf_dir or Path()) / config.auth_file
    is_named = config.auth_file not in ("", Config().auth_file)
    if not (is_named or (config.auth_file and config.conf_dir and os.path.lexists(path))):
        return [], []
    reader = _AuthReader(path)
    reader.parse(read_text(path))
    return reader.logins, reader.warnings


class _AuthReader(XmlReader):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path), "auth-configuration")
        self.logins: list[Login] = []
        self.warnings: list[str] = []
        # None within credentials that are not Basic ones.
        self._authorization: str | None = None
        self._has_scope = False

    def start(self, tag: str, parent: str, attributes: dict[str, str]) -> None:
        if parent == "auth-configuration" and tag == "credentials":
            self._begin_credentials(attributes)
        elif parent == "credentials" and self._authorization and tag in ("authscope", "default"):
            self._add_scope(tag, {name: value.strip() for name, value in attributes.items()})
        elif parent == "auth-configuration" or self._authorization:
            self._warn(f"<{tag}>")

    def characters(self, text: str) -> None:
        """Everything is in attributes."""

    def end(self, tag: str) -> None:
        if tag == "credentials":
            if self._authorization and not self._has_scope:
                self._warn("<credentials> with no <authscope> or <default>")
            self._authorization = None

    def _begin_credentials(self, attributes: dict[str, str]) -> None:
        self._has_scope = False
        if attributes.get("authMethod", "").strip().lower() == "formauth":
            self._warn("formAuth; give a spider a login() method instead")
        elif {"username", "password"} <= attributes.keys():
            self._authorization = basic(attributes["username"], attributes["password"])
        else:
            raise self.error("<credentials> needs a username and a password")

    def _add_scope(self, tag: str, attributes: dict[str, str]) -> None:
        self._has_scope = True
        # A misspelt host would widen the scope.
        if unknown := sorted(attributes.keys() - _SCOPE_ATTRIBUTES):
            raise self.error(f"<{tag}> takes host, port, realm and scheme, not {unknown[0]}")
        if (scheme := attributes.get("scheme") or "basic").lower() != "basic":
            self._warn(f"the {scheme} scheme; only Basic is supported")
            return
        scope = Scope.parse(attributes["host"]) if attributes.get("host") else Scope()
        if scope is None:
            raise self.error("the host must be a name or an address")
        if (port := attributes.get("port") or "-1") != "-1":
            if not (port.isascii() and port.isdigit() and len(port) <= 5 and 0 < int(port) <= 65_535):
                raise self.error("the port must be a number from 1 to 65535")
            scope = replace(scope, port=int(port))
        self.logins.append(Login(replace(scope, realm=attributes.get("realm") or None), self._authorization))

    def _warn(self, what: str) -> None:
        self.warnings.append(printable(str(self.error(f"not acted on: {what}"))))
