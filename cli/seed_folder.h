// The folder of `roundel dev --seed`. NAME.json defines a table, as the body of CreateTable does,
// and NAME.jsonl, which may be gzipped or missing, has its items.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>
#include <vector>

#include "roundel/wire/catalog.pb.h"

namespace roundel::server {
class LocalRouter;
}  // namespace roundel::server

namespace roundel::cli {

struct SeedTable {
  std::filesystem::path definition_file;
  wire::Table definition;
  // Empty unless items expire.
  std::string ttl_attribute;
  std::vector<std::filesystem::path> item_files;
};

// Reads the definitions. It refuses a file that it has no use for, which may be a misnamed one.
absl::StatusOr<std::vector<SeedTable>> ReadSeedFolder(const std::filesystem::path& folder);

// Makes and fills those of the tables that do not exist, without using their capacity. It stops at
// the first bad record, and the table that it leaves unfinished serves nobody.
absl::Status LoadSeedTables(const std::vector<SeedTable>& tables, server::LocalRouter& router);

}  // namespace roundel::cli
