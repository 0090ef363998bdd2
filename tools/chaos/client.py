"""A DynamoDB client that keeps apart what was refused and what may have happened."""

import dataclasses
import http.client
import json
import random
import time
import uuid
from collections.abc import Sequence
from typing import Any

from chaos.history import Outcome

_ANSWERS = {"ConditionalCheckFailedException"}
_UNKNOWN = {"NoAnswer", "InternalServerError", "TransactionInProgressException"}
# What faults and contention may cause. Any other error is a bug.
RETRYABLE = _UNKNOWN | {
    "NoConnection", "ServiceUnavailable", "RequestLimitExceeded", "DiskFullException",
    "ThrottlingException", "TransactionCanceledException",
}


@dataclasses.dataclass
class Reply:
    outcome: Outcome
    body: dict[str, Any]
    errors: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Patience:
    """In seconds. Retries must end well within the two minutes that a request's id lasts."""

    attempt: float
    retries: float = 0


class Client:
    """For one thread. Each request starts at a random router, and retries go to the next.

    The list of routers may be changed between requests, as a load balancer's is.
    """

    def __init__(self, routers: Sequence[str], patience: Patience, rng: random.Random) -> None:
        self._routers = routers
        self._connections: dict[str, http.client.HTTPConnection] = {}
        self._patience = patience
        self._rng = rng

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    def call(self, operation: str, request: dict[str, Any]) -> Reply:
        """A failed condition is "ok": it is an answer, and its body has the `__type`."""
        headers = {
            "X-Amz-Target": f"DynamoDB_20120810.{operation}",
            "amz-sdk-invocation-id": str(uuid.uuid4()),
        }
        give_up = time.monotonic() + self._patience.retries
        routers = list(self._routers)
        first = self._rng.randrange(len(routers))
        errors: list[str] = []
        while True:
            connection = self._connect(routers[(first + len(errors)) % len(routers)])
            error, body = _attempt(connection, headers, json.dumps(request).encode())
            if error is None or error in _ANSWERS:
                return Reply("ok", body, tuple(errors))
            errors.append(error)
            if error not in RETRYABLE or time.monotonic() >= give_up:
                return Reply("unknown" if _UNKNOWN & {*errors} else "rejected", {}, tuple(errors))
            time.sleep(min(0.01 * len(errors), 0.25))

    def _connect(self, router: str) -> http.client.HTTPConnection:
        if router not in self._connections:
            timeout = self._patience.attempt
            self._connections[router] = http.client.HTTPConnection(router, timeout=timeout)
        return self._connections[router]


def _attempt(
    connection: http.client.HTTPConnection, headers: dict[str, str], request: bytes
) -> tuple[str | None, dict[str, Any]]:
    """The name of the error if there is one, and the body."""
    sent = False
    try:
        if not connection.sock:
            connection.connect()
        sent = True
        connection.request("POST", "/", request, headers)
        response = connection.getresponse()
        body = json.loads(response.read())
    except (OSError, http.client.HTTPException):
        connection.close()
        return "NoAnswer" if sent else "NoConnection", {}
    return None if response.status == 200 else body["__type"].rpartition("#")[2], body
