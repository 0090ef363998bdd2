// Backups as DynamoDB's protocol names and describes them.
#pragma once

#include <string>

#include "router/json/reader.h"
#include "router/json/writer.h"
#include "router/ops/backups.h"

namespace roundel::router::json {

// The id in a backup's ARN; empty if the field is absent.
std::string ReadBackupArn(const Field& field);

// The members BackupDetails and BackupDescription.
void WriteBackupDetails(Writer& out, const BackupDescription& backup);
void WriteBackupDescription(Writer& out, const BackupDescription& backup);
// A BackupSummary.
void WriteBackupSummary(Writer& out, const BackupDescription& backup);

}  // namespace roundel::router::json
