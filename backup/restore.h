// The steps by which one table of a backup folder is made again.
#pragma once

#include "backup/item_file.h"
#include "base/progress.h"
#include "client/client.h"

namespace roundel::backup {

// Creates it without what would hinder or notice the load: rates, global indexes, a stream, expiry
// and deletion protection. An item may even be one that its global indexes would now refuse.
absl::Status CreateBareTable(client::Client& client, const v1::TableDescription& table);
absl::Status LoadItems(client::Client& client, const std::string& table, ItemFileReader& items,
                       Progress& progress);
// Adds the rates and the global indexes, which then fill by themselves.
absl::Status AddRatesAndIndexes(client::Client& client, const v1::TableDescription& table);
absl::Status AwaitFilledIndexes(client::Client& client, const std::string& table);
// Adds the rest.
absl::Status AddLastSettings(client::Client& client, const v1::TableDescription& table);

}  // namespace roundel::backup
