// The operations on items, as ItemOperations lists them.
#pragma once

#include "router/dynamodb/operations.h"

namespace roundel::router::dynamodb {

Work GetItem(const Field& input, Call call);
Work PutItem(const Field& input, Call call);
Work UpdateItem(const Field& input, Call call);
Work DeleteItem(const Field& input, Call call);
Work Query(const Field& input, Call call);
Work Scan(const Field& input, Call call);
Work BatchGetItem(const Field& input, Call call);
Work BatchWriteItem(const Field& input, Call call);
Work TransactGetItems(const Field& input, Call call);
Work TransactWriteItems(const Field& input, Call call);
Work ExecuteStatement(const Field& input, Call call);
Work BatchExecuteStatement(const Field& input, Call call);
Work ExecuteTransaction(const Field& input, Call call);

}  // namespace roundel::router::dynamodb
