// The operations on tables that have files of their own.
#pragma once

#include "router/dynamodb/operations.h"

namespace roundel::router::dynamodb {

Work CreateTable(const Field& input, Call call);
Work UpdateTable(const Field& input, Call call);
Work TagResource(const Field& input, Call call);
Work UntagResource(const Field& input, Call call);
Work ListTagsOfResource(const Field& input, Call call);
Work UpdateTimeToLive(const Field& input, Call call);
Work DescribeTimeToLive(const Field& input, Call call);
Work CreateBackup(const Field& input, Call call);
Work DescribeBackup(const Field& input, Call call);
Work ListBackups(const Field& input, Call call);
Work DeleteBackup(const Field& input, Call call);
Work RestoreTableFromBackup(const Field& input, Call call);

}  // namespace roundel::router::dynamodb
