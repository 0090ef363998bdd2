"""A transfer between two accounts: both balances change, or neither does."""

import uuid

import grpc
from roundel.v1 import roundel_pb2 as api

from common import connect, create_empty_table, from_item, put, to_item, to_values

ACCOUNTS = "example_accounts"

stub = connect()
create_empty_table(stub, ACCOUNTS, id=str)


def change(account: str, update: str, condition: str, amount: int) -> api.TransactWrite:
    return api.TransactWrite(
        table_name=ACCOUNTS,
        update_key=to_item(id=account),
        update_expression=update,
        condition_expression=condition,
        expression_attribute_values=to_values({":amount": amount}),
    )


def failed_conditions(error: grpc.RpcError) -> list[bool]:
    """For each write of a cancelled transaction, whether its condition was the reason."""
    trailer = dict(error.trailing_metadata()).get("grpc-status-details-bin", b"")
    return [
        reason.code == api.CANCELLATION_CODE_CONDITIONAL_CHECK_FAILED
        for detail in api.RpcStatus.FromString(trailer).details
        for reason in api.ErrorDetail.FromString(detail.value).cancellation_reasons
    ]


def transfer(source: str, target: str, amount: int, request_id: str) -> str:
    writes = [
        change(source, "SET balance = balance - :amount", "balance >= :amount", amount),
        change(target, "SET balance = balance + :amount", "attribute_exists(id)", amount),
    ]
    try:
        request = api.TransactWriteItemsRequest(writes=writes, request_id=request_id)
        return "done already" if stub.TransactWriteItems(request).replayed else "done"
    except grpc.RpcError as error:
        failed = failed_conditions(error)
        if not any(failed):
            raise
        return "too little money" if failed[0] else "no such account"


def balances(*accounts: str) -> str:
    """Two plain reads could fall on either side of a transfer."""
    gets = [api.TransactGet(table_name=ACCOUNTS, key=to_item(id=account)) for account in accounts]
    results = stub.TransactGetItems(api.TransactGetItemsRequest(gets=gets)).results
    return ", ".join("{id} {balance}".format(**from_item(result.item)) for result in results)


put(stub, ACCOUNTS, id="checking", balance=100)
put(stub, ACCOUNTS, id="savings", balance=0)

# A client that never saw the first answer sends the same id again, and the money moves once.
first, second, third = (str(uuid.uuid4()) for _ in range(3))
for target, amount, request_id in [
    ("savings", 30, first), ("savings", 30, first), ("savings", 80, second), ("loan", 5, third),
]:
    outcome = transfer("checking", target, amount, request_id)
    print(f"{amount} to {target}: {outcome}; {balances('checking', 'savings')}")
