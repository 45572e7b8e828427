"""A fermenter behind an OPC UA server."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from asyncua import Client, ua
from asyncua.crypto import security_policies, uacrypto
from cryptography import x509

from fermpilot.errors import InputError
from fermpilot.reactor.devices import certificates as security
from fermpilot.reactor.devices.base import Access, DeviceError, Reading
from fermpilot.reactor.devices.settings import Server

_POLICIES = (
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyBasic256Sha256,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
)
_MODES = (ua.MessageSecurityMode.SignAndEncrypt, ua.MessageSecurityMode.Sign)
_FRACTIONAL = (ua.VariantType.Float, ua.VariantType.Double)
_SERVER_TIME = ua.NodeId(ua.Int32(ua.ObjectIds.Server_ServerStatus_CurrentTime))
_READ_LIMIT = ua.NodeId(ua.Int32(ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead))
_NULL_TIME = datetime(1601, 1, 1, tzinfo=UTC)
_CODE_BITS = 0xFFFF0000  # of a status. The rest are flags, such as which limit was reached.
_TRUST_ADVICE = "add it to the server's trust list"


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
        self._read_limit = 0  # of tags in one request, or 0 for none
        self._types: dict[str, ua.VariantType] = {}
        self._first_stamps: dict[str, datetime] = {}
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
            clock, *values = await self._read_values(client, [_SERVER_TIME, *map(self._node_id, tags)])
        now = _value(clock)
        return [_reading(data, self._age_h(tag, data, now)) for tag, data in zip(tags, values, strict=True)]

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

    async def _read_values(self, client: Client, nodes: list[ua.NodeId]) -> list[ua.DataValue]:
        size, values = self._read_limit or len(nodes), []
        for first in range(0, len(nodes), size):
            values += await client.uaclient.read_attributes(nodes[first : first + size], ua.AttributeIds.Value)
        return values

    def _age_h(self, tag: str, data: ua.DataValue, now: object) -> float:
        """By the server's clock. A stamp that has moved since the first look is fresh, however wrong its own clock."""
        stamp = data.SourceTimestamp
        if stamp is None or stamp == _NULL_TIME or not isinstance(now, datetime):
            return 0.0
        return (now - stamp).total_seconds() / 3600 if stamp == self._first_stamps.setdefault(tag, stamp) else 0.0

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
            node = client.get_node(self._node_id(tag))
            kind = await node.read_data_type_as_variant_type()
            if kind == ua.VariantType.Variant:  # declared as Number or the like, which leaves the type open
                present = (await node.read_data_value(raise_on_bad_status=False)).Value
                if present is None or present.Value is None:
                    return ua.VariantType.Double
                kind = present.VariantType
            self._types[tag] = kind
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
            await self._secure(client, *self._identity)
        if server.user and server.password_env:
            client.set_user(server.user)
            client.set_password(os.environ[server.password_env])
        try:
            await client.connect()
        except AssertionError:  # asyncua's answer to a refused secure channel, whose status it drops
            raise DeviceError(f"the server refused this computer's certificate; {_TRUST_ADVICE}") from None
        self._namespaces = await client.get_namespace_array()
        (limit,) = await self._read_values(client, [_READ_LIMIT])
        self._read_limit = _value(limit) or 0
        return client

    async def _secure(self, client: Client, certificate: x509.Certificate, key: bytes) -> None:
        """The server's certificate is compared first, because a wrong pin would show only as a time-out."""
        policy, endpoint = self._best_endpoint(await client.connect_and_get_server_endpoints())
        presented = uacrypto.x509_from_der(endpoint.ServerCertificate)
        if self._pin and presented != self._pin:
            raise DeviceError(
                f"the server's certificate (thumbprint {security.thumbprint(presented)}) is not the one pinned "
                f"in {self._server.server_certificate} ({security.thumbprint(self._pin)})"
            )
        client.application_uri = security.application_uri(certificate) or client.application_uri
        ours, theirs = uacrypto.der_from_x509(certificate), uacrypto.der_from_x509(presented)
        await client.set_security(policy, ours, key, server_certificate=theirs, mode=endpoint.SecurityMode)

    def _best_endpoint(
        self, endpoints: list[ua.EndpointDescription]
    ) -> tuple[type[security_policies.SecurityPolicy], ua.EndpointDescription]:
        server = self._server
        offered = {(each.SecurityMode, each.SecurityPolicyUri): each for each in endpoints}
        usable = [
            (policy, offered[mode, policy.URI])
            for mode in _MODES
            for policy in _POLICIES
            if (mode, policy.URI) in offered
        ]
        if not usable:
            raise DeviceError("the server offers no encryption of Basic256Sha256 or newer")
        policy, endpoint = usable[0]
        if endpoint.SecurityMode == ua.MessageSecurityMode.Sign:
            if not server.allow_unencrypted:
                raise DeviceError(
                    "the server only signs, so others on the network could read the values, though not change them; "
                    "turn on its encryption, or accept that with server.allow_unencrypted = true"
                )
            if server.user and not server.allow_plain_text_password and _sends_plain_password(endpoint):
                raise DeviceError(
                    "the server only signs, and wants the password as plain text; "
                    "turn on its encryption, or accept that with server.allow_plain_text_password = true"
                )
        return policy, endpoint

    def _cause(self, error: Exception) -> str:
        if isinstance(error, TimeoutError) or isinstance(error.__cause__, TimeoutError):
            return f"the server did not answer within {self._server.timeout_s:g} s"
        if isinstance(error, ConnectionRefusedError):
            return "no server is listening at that address"
        if isinstance(error, ua.UaStatusCodeError):
            name = ua.StatusCode(error.code).name
            if "Certificate" in name or "SecurityChecks" in name:
                return f"the server does not trust this computer's certificate ({name}); {_TRUST_ADVICE}"
            if "Identity" in name or "UserAccess" in name:
                return f"the server refused the user or the password ({name})"
            return f"the server answered {name}"
        if "No matching endpoints" in str(error):
            return "the server takes encrypted links only; give server.certificate and server.private_key"
        return str(error) or type(error).__name__


def _sends_plain_password(endpoint: ua.EndpointDescription) -> bool:
    return any(
        token.TokenType == ua.UserTokenType.UserName
        and token.SecurityPolicyUri == security_policies.SecurityPolicyNone.URI
        for token in endpoint.UserIdentityTokens
    )


def _value(data: ua.DataValue) -> Any:
    return data.Value.Value if data.Value else None


def _reading(data: ua.DataValue, age_h: float) -> Reading:
    value = _value(data)
    if isinstance(value, int | float) and not isinstance(value, bool):
        # A Float's 0.1 arrives as 0.10000000149.
        single = data.Value is not None and data.Value.VariantType == ua.VariantType.Float
        value = float(f"{value:.7g}" if single else value)
    elif not isinstance(value, bool | None):
        value = str(value.Text if isinstance(value, ua.LocalizedText) else value)[:100]
    if data.StatusCode is None or data.StatusCode.is_good():
        return Reading(value, age_h=age_h)
    status = ua.StatusCode(ua.UInt32(data.StatusCode.value & _CODE_BITS))
    off_scale = status.value == ua.StatusCodes.UncertainEngineeringUnitsExceeded
    return Reading(value if off_scale else None, f"its status is {status.name}", off_scale=off_scale)
