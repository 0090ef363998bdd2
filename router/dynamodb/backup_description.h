// Backups as DynamoDB's protocol names and describes them.
#pragma once

#include <string>

#include "router/dynamodb/reader.h"
#include "router/dynamodb/writer.h"
#include "router/ops/backups/backups.h"

namespace roundel::router::dynamodb {

// The id in a backup's ARN; empty if the field is absent.
std::string ReadBackupArn(const Field& field);

// The members BackupDetails and BackupDescription.
void WriteBackupDetails(Writer& out, const BackupDescription& backup);
void WriteBackupDescription(Writer& out, const BackupDescription& backup);
// A BackupSummary.
void WriteBackupSummary(Writer& out, const BackupDescription& backup);

}  // namespace roundel::router::dynamodb
