"""A fermenter behind an OPC UA server."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime

from asyncua import Client, ua
from asyncua.crypto import security_policies, uacrypto

from fermpilot.errors import InputError
from fermpilot.reactor.devices import certificates as security
from fermpilot.reactor.devices.base import Access, DeviceError, Reading
from fermpilot.reactor.devices.settings import Server

_POLICIES = (
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyBasic256Sha256,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
)
_FRACTIONAL = (ua.VariantType.Float, ua.VariantType.Double)
_SERVER_TIME = ua.NodeId(ua.Int32(ua.ObjectIds.Server_ServerStatus_CurrentTime))


def silence_library() -> None:
    """Its failures reach the user as alarms that name the cause. Its log would add tracebacks and session details."""
    logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)


class OpcUaDevice:
    """Connects when first needed, and again on the call after any failure."""

    def __init__(self, server: Server, needed_until: datetime) -> None:
        silence_library()
        self._server = server
        self._client: Client | None = None
        self._namespaces: list[str] = []
        self._types: dict[str, ua.VariantType] = {}
        if server.password_env and not os.environ.get(server.password_env):
            # The name is not quoted, in case the password itself was typed there.
            raise InputError("The environment variable that server.password_env names is not set.")
        self._pin = server.server_certificate and security.read_certificate(server.server_certificate, needed_until)
        self._identity = None
        if server.certificate and server.private_key:
            certificate = security.read_certificate(server.certificate, needed_until)
            self._identity = certificate, security.read_private_key(server.private_key, certificate)

    async def read(self, tags: Sequence[str]) -> list[Reading]:
        async with self._session() as client:
            nodes = [self._node_id(tag) for tag in tags]
            *values, clock = await client.uaclient.read_attributes([*nodes, _SERVER_TIME], ua.AttributeIds.Value)
        now = clock.Value.Value if clock.Value else None
        return [_reading(value, now) for value in values]

    async def write(self, tag: str, value: float) -> None:
        async with self._session() as client:
            kind = await self._type(client, tag)
            typed = float(value) if kind in _FRACTIONAL else round(value)
            variant = ua.Variant(bool(typed % 2) if kind == ua.VariantType.Boolean else typed, kind)
            # The value alone: some servers refuse a time stamp.
            (status,) = await client.uaclient.write_attributes([self._node_id(tag)], [ua.DataValue(variant)])
        if not status.is_good():
            raise DeviceError(f"the server refused it ({status.name})")

    async def access(self, tag: str) -> Access:
        async with self._session() as client:
            node = client.get_node(self._node_id(tag))
            levels = await node.get_access_level() & await node.get_user_access_level()
            return Access(ua.AccessLevel.CurrentWrite in levels, await self._type(client, tag) not in _FRACTIONAL)

    async def aclose(self) -> None:
        client, self._client = self._client, None
        self._types.clear()
        if client is not None:
            with suppress(TimeoutError):
                await asyncio.wait_for(client.disconnect(), min(self._server.timeout_s, 2))
            client.disconnect_socket()

    def _node_id(self, tag: str) -> ua.NodeId:
        """A namespace may be given by its URI, which unlike its index survives a change to the server."""
        try:
            node = ua.NodeId.from_string(tag)
        except ua.UaError:
            raise DeviceError(f"the tag {tag!r} is not an OPC UA node id, such as 'ns=2;s=Feed.Setpoint'") from None
        if (uri := getattr(node, "NamespaceUri", None)) is None:
            return node
        if uri not in self._namespaces:
            raise DeviceError(f"the server has no namespace {uri!r}, only {', '.join(self._namespaces)}")
        return ua.NodeId(node.Identifier, ua.Int16(self._namespaces.index(uri)))

    async def _type(self, client: Client, tag: str) -> ua.VariantType:
        """A write must have the node's own type: a Double is refused by a Float."""
        if tag not in self._types:
            self._types[tag] = await client.get_node(self._node_id(tag)).read_data_type_as_variant_type()
        return self._types[tag]

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[Client]:
        try:
            yield self._client or await self._connect()
        except Exception as error:  # asyncua raises many kinds, plain Exception among them
            await self.aclose()
            raise DeviceError(self._cause(error)) from None

    async def _connect(self) -> Client:
        server = self._server
        # By default its watchdog hangs up after a stall of a second. The polls are watchdog enough.
        client = self._client = Client(server.url, timeout=server.timeout_s, watchdog_intervall=3600)
        client.name = client.description = "fermpilot"
        # Lab servers allow few sessions, and one that was cut off holds its place for this long.
        client.session_timeout = round(1000 * max(60, 3 * server.poll_s))
        if self._identity:
            certificate, key = self._identity
            policy, presented = await self._encrypted_endpoint(client)
            client.application_uri = security.application_uri(certificate) or client.application_uri
            await client.set_security(policy, uacrypto.der_from_x509(certificate), key, server_certificate=presented)
        if server.user and server.password_env:
            client.set_user(server.user)
            client.set_password(os.environ[server.password_env])
        await client.connect()
        self._namespaces = await client.get_namespace_array()
        return client

    async def _encrypted_endpoint(self, client: Client) -> tuple[type[security_policies.SecurityPolicy], bytes]:
        """The server's certificate is compared first, because a wrong pin would show only as a time-out."""
        endpoints = await client.connect_and_get_server_endpoints()
        offered = {e.SecurityPolicyUri: e for e in endpoints if e.SecurityMode == ua.MessageSecurityMode.SignAndEncrypt}
        policy = next((policy for policy in _POLICIES if policy.URI in offered), None)
        if policy is None:
            raise DeviceError("the server offers no encryption of Basic256Sha256 or newer")
        presented = uacrypto.x509_from_der(offered[policy.URI].ServerCertificate)
        if self._pin and presented != self._pin:
            raise DeviceError(
                f"the server's certificate (thumbprint {security.thumbprint(presented)}) is not the one pinned "
                f"in {self._server.server_certificate} ({security.thumbprint(self._pin)})"
            )
        return policy, uacrypto.der_from_x509(presented)

    def _cause(self, error: Exception) -> str:
        if isinstance(error, TimeoutError) or isinstance(error.__cause__, TimeoutError):
            return f"the server did not answer within {self._server.timeout_s:g} s"
        if isinstance(error, ConnectionRefusedError):
            return "no server is listening at that address"
        if isinstance(error, ua.UaStatusCodeError):
            name = ua.StatusCode(error.code).name
            if "Certificate" in name or "SecurityChecks" in name:
                return f"the server does not trust this computer's certificate ({name}); add it to its trust list"
            if "Identity" in name or "UserAccess" in name:
                return f"the server refused the user or the password ({name})"
            return f"the server answered {name}"
        if "No matching endpoints" in str(error):
            return "the server takes encrypted links only; give server.certificate and server.private_key"
        return str(error) or type(error).__name__


def _reading(data: ua.DataValue, now: object) -> Reading:
    if data.StatusCode is not None and not data.StatusCode.is_good():
        return Reading(problem=f"its status is {data.StatusCode.name}")
    value = data.Value.Value if data.Value else None
    if isinstance(value, int | float) and not isinstance(value, bool):
        # A Float's 0.1 arrives as 0.10000000149.
        single = data.Value is not None and data.Value.VariantType == ua.VariantType.Float
        value = float(f"{value:.7g}" if single else value)
    elif not isinstance(value, bool | None):
        value = str(value.Text if isinstance(value, ua.LocalizedText) else value)[:100]
    # By the server's own clock, which need not agree with this computer's.
    if isinstance(now, datetime) and data.SourceTimestamp is not None:
        return Reading(value, age_h=(now - data.SourceTimestamp).total_seconds() / 3600)
    return Reading(value)
