"""The run file's [server]: where the fermenter is, and how the link to it is secured."""

import ipaddress
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from fermpilot.reactor.fields import Positive, Switch, Text
from fermpilot.tables.settings import Settings


class Server(Settings):
    url: str
    poll_s: Annotated[Positive, Field(ge=0.01, le=600)] = 10.0
    timeout_s: Annotated[Positive, Field(le=120)] = 10.0
    certificate: Path | None = None
    private_key: Path | None = None
    server_certificate: Path | None = None
    user: Text | None = None
    password_env: Text | None = None
    allow_unencrypted: Switch = False
    allow_unpinned_server: Switch = False
    allow_plain_text_password: Switch = False

    @field_validator("url")
    @classmethod
    def _address(cls, url: str) -> str:
        if "@" in url:  # not quoted, since it may hold a password
            raise ValueError("the address must hold no user or password. Use the keys user and password_env.")
        parts = urlsplit(url)
        if parts.scheme != "opc.tcp" or not parts.hostname or not parts.port:
            raise ValueError(f"{url!r} is not an address such as opc.tcp://127.0.0.1:4840.")
        return url

    @model_validator(mode="after")
    def _secure(self) -> Self:
        if (self.certificate is None) != (self.private_key is None):
            raise ValueError("certificate and private_key go together.")
        if (self.user is None) != (self.password_env is None):
            raise ValueError("user and password_env go together.")
        if self.server_certificate and not self.certificate:
            raise ValueError("server_certificate is checked only with encryption. Add certificate and private_key.")
        if not (self.on_loopback or self.certificate or self.allow_unencrypted):
            raise ValueError(
                f"{self.url} is not on this computer, so the link must be encrypted. "
                "Give certificate, private_key and server_certificate, or opt out with allow_unencrypted = true."
            )
        if self.certificate and not (self.on_loopback or self.server_certificate or self.allow_unpinned_server):
            raise ValueError(
                f"any computer could pose as {self.url}. "
                "Pin it with server_certificate, or opt out with allow_unpinned_server = true."
            )
        if self.user and not (self.certificate or self.allow_plain_text_password):
            raise ValueError(
                "without encryption the password may travel as plain text. "
                "Give certificate and private_key, or opt out with allow_plain_text_password = true."
            )
        return self

    @property
    def on_loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"
