// The flags that import, export and copy share.
#pragma once

#include <cstdint>
#include <string>

#include "cli/remote.h"
#include "transfer/storage.h"
#include "transfer/table.h"

namespace roundel::cli {

// TABLE becomes the first positional argument.
void DeclareTable(Command& command, transfer::TableOptions& table, const std::string& help);
void DeclareMaxErrors(Command& command, uint64_t& max_errors);
// One of transfer::kDelimiters, or "tab".
// For a bucket, which gets the same --timeout and --no-retry as the cluster.
transfer::StorageOptions StorageOptionsOf(const transfer::Remote& remote);
Syntax<char> Delimiter();

}  // namespace roundel::cli
