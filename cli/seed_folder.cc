#include "cli/seed_folder.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/log.h"
#include "base/status.h"
#include "router/dynamodb/change_table.h"
#include "server/local_router.h"
#include "transfer/input_file.h"
#include "transfer/json_input.h"
#include "transfer/loader.h"
#include "transfer/parallel_for.h"

namespace roundel::cli {
namespace {

// As CreateTableRequest.loader.
constexpr const char* kSeedLoader = "roundel dev --seed";
constexpr size_t kSeedTablesAtOnce = 8;
constexpr size_t kSeedLanes = 2;
constexpr size_t kMaxSeedDefinitionBytes = 1 << 20;

absl::StatusOr<SeedTable> ReadSeedDefinition(const std::filesystem::path& file) {
  transfer::InputFile input(file, /*encoding=*/"");
  std::string text;
  for (int byte = 0; text.size() <= kMaxSeedDefinitionBytes && (byte = input.Take()) != EOF;) {
    text += static_cast<char>(byte);
  }
  RETURN_IF_ERROR(WithContext(input.status(), file.string()));
  if (text.size() > kMaxSeedDefinitionBytes) {
    return Invalid("{} is too large for a definition; items go in NAME.jsonl", file.string());
  }
  router::dynamodb::Reader reader(text);
  if (reader.root()["Table"] || reader.root()["TableStatus"]) {
    return Invalid(
        "{} is a description of a table; give the body of a CreateTable, as "
        "`aws dynamodb create-table --cli-input-json` takes it",
        file.string());
  }
  SeedTable table{file, router::dynamodb::ReadNewTable(reader.root())};
  const router::dynamodb::Field expiry = reader.root()["TimeToLiveSpecification"];
  const std::string attribute = expiry["AttributeName"].Required().OwnedString().value_or("");
  if (expiry["Enabled"].Required().Boolean().value_or(false)) table.ttl_attribute = attribute;
  RETURN_IF_ERROR(WithContext(reader.status(), file.string() + " is no body of CreateTable"));
  return table;
}

absl::StatusOr<std::set<std::filesystem::path>> FilesOfSeed(const std::filesystem::path& folder) {
  std::set<std::filesystem::path> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with('.') && !name.ends_with(".md")) files.insert(entry->path());
  }
  if (error) return Invalid("cannot read the folder {}: {}", folder.string(), error.message());
  return files;
}

// Says whether the table is to be made.
absl::StatusOr<bool> MakeWayFor(const std::string& name, server::LocalRouter& router) {
  using Describe = router::DescribeTableRequest;
  const auto found = router.Execute(Describe{name, Describe::Detail::kEntry});
  if (absl::IsNotFound(found.status())) return true;
  RETURN_IF_ERROR(found.status());
  if (found->table.entry.restore().loader() != kSeedLoader) {
    LogInfo("the table {} exists, so --seed leaves it as it is", name);
    return false;
  }
  router::DeleteTableRequest unfinished;
  unfinished.set_table_name(name);
  RETURN_IF_ERROR(router.Execute(std::move(unfinished)).status());
  return true;
}

absl::Status LoadSeedItems(const SeedTable& seed, uint64_t table_id, server::LocalRouter& router) {
  const auto call = [&router](const auto& request, auto& response, Duration timeout) {
    return router.door().Call(request, response, timeout, {});
  };
  transfer::Table table({.name = seed.definition.name(),
                         .remote = {.timeout = router::kDefaultTimeout, .transport = call},
                         .loading_table_id = table_id});
  RETURN_IF_ERROR(table.Open());
  Progress unseen(/*label=*/"", 0);
  const auto stop = [](std::string_view place, const absl::Status& cause) {
    return WithContext(cause, place);
  };
  transfer::Loader loader(table, kSeedLanes, stop, unseen);
  for (const std::filesystem::path& path : seed.item_files) {
    transfer::InputFile file(path, /*encoding=*/"");
    absl::Status added;
    const absl::Status read = transfer::ReadJson(
        file, table.key(), [&](uint64_t line, const absl::StatusOr<item::Item>& record) {
          return added = loader.Add(fmt::format("{}: line {}", path.string(), line), record);
        });
    RETURN_IF_ERROR(added);
    RETURN_IF_ERROR(WithContext(read, path.string()));
  }
  return loader.Finish();
}

absl::Status LoadSeedTable(const SeedTable& seed, server::LocalRouter& router) {
  ASSIGN_OR_RETURN(const bool missing, MakeWayFor(seed.definition.name(), router));
  if (!missing) return absl::OkStatus();

  // A table with a loader gets these last, so the seed leaves no records in its stream.
  wire::Table bare = seed.definition;
  router::TableChange last;
  if (!bare.streams().empty()) last.set_enable_stream(bare.streams(0).view());
  last.set_deletion_protection(bare.deletion_protection());
  if (!seed.ttl_attribute.empty()) {
    last.mutable_time_to_live()->set_enabled(true);
    last.mutable_time_to_live()->set_attribute(seed.ttl_attribute);
  }
  bare.clear_streams();
  bare.clear_deletion_protection();
  bare.mutable_restore()->set_loader(kSeedLoader);
  bare.mutable_restore()->set_in_progress(true);

  const auto made = router.Execute(router::CreateTableRequest{std::move(bare)});
  RETURN_IF_ERROR(WithContext(made.status(), seed.definition_file.string()));
  RETURN_IF_ERROR(LoadSeedItems(seed, made->entry.id(), router));
  last.set_table(seed.definition.name());
  last.set_loading_table(made->entry.id());
  last.set_finish_loading(true);
  return WithContext(router.Execute(router::UpdateTableRequest{std::move(last)}).status(),
                     seed.definition_file.string());
}

}  // namespace

absl::StatusOr<std::vector<SeedTable>> ReadSeedFolder(const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(const std::set<std::filesystem::path> files, FilesOfSeed(folder));
  std::set<std::filesystem::path> unused = files;
  std::vector<SeedTable> tables;
  std::set<std::string> names;
  for (const std::filesystem::path& file : files) {
    if (file.extension() != ".json") continue;
    unused.erase(file);
    ASSIGN_OR_RETURN(SeedTable table, ReadSeedDefinition(file));
    if (!names.insert(table.definition.name()).second) {
      return Invalid("{} defines the table {} again", file.string(), table.definition.name());
    }
    for (const char* extension : {".jsonl", ".jsonl.gz"}) {
      const auto items = std::filesystem::path(file).replace_extension(extension);
      if (unused.erase(items) > 0) table.item_files.push_back(items);
    }
    tables.push_back(std::move(table));
  }
  if (!unused.empty()) {
    return Invalid(
        "{} is neither a table's definition, NAME.json, nor the items of one, NAME.jsonl",
        unused.begin()->string());
  }
  if (tables.empty()) return Invalid("{} has no table's definition, NAME.json", folder.string());
  return tables;
}

absl::Status LoadSeedTables(const std::vector<SeedTable>& tables, server::LocalRouter& router) {
  return transfer::ParallelFor(tables.size(), kSeedTablesAtOnce,
                               [&](size_t i, size_t /*thread*/, const std::stop_token& /*stop*/) {
                                 return LoadSeedTable(tables[i], router);
                               });
}

}  // namespace roundel::cli
