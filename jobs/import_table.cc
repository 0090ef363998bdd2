// ImportTable: loads the job's hidden table, an object at a time. The catalog shows the table when
// it hears that the job is done, and refuses a loader's writes from then on. Until then a worker
// that has lost its lease can only write items that its successor writes too.
#include <algorithm>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/progress.h"
#include "base/status.h"
#include "jobs/attempt.h"
#include "transfer/csv_column.h"
#include "transfer/csv_syntax.h"
#include "transfer/json_input.h"
#include "transfer/loader.h"

namespace roundel::jobs {
namespace {

// As on AWS.
constexpr size_t kMaxImportedObjects = 50'000;
constexpr size_t kImportLanes = 8;

// As on AWS, the keys of the table and its indexes have their types, and all else is a string.
absl::StatusOr<item::Item> ItemOfRow(const transfer::Row& row,
                                     const std::vector<std::string>& header,
                                     const std::vector<item::KeyAttribute>& keys) {
  if (row.cells.size() != header.size()) {
    return Invalid("it has {} cells, and the header {}", row.cells.size(), header.size());
  }
  item::Item item;
  for (size_t i = 0; i < header.size(); ++i) {
    const std::string& text = row.cells[i].text;
    if (text.empty()) continue;
    if (!transfer::CheckUtf8(text).ok()) return Invalid("the text is not UTF-8");
    const auto key = std::ranges::find(keys, header[i], &item::KeyAttribute::name);
    if (key == keys.end() || key->type == item::Type::kString) {
      item.Put(header[i], text);
    } else {
      ASSIGN_OR_RETURN(item::Value value,
                       transfer::CellFormat{transfer::ColumnTypeOf(key->type)}.Parse(text));
      item.Put(header[i], std::move(value));
    }
  }
  return item;
}

absl::StatusOr<std::vector<std::string>> HeaderIn(const transfer::Row& row) {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (const transfer::Cell& cell : row.cells) {
    if (cell.text.empty() || !transfer::CheckUtf8(cell.text).ok() ||
        !seen.insert(cell.text).second) {
      return Invalid("column {} of the header has no name of its own in UTF-8", names.size() + 1);
    }
    names.push_back(cell.text);
  }
  return names;
}

absl::Status ReadCsvAsAwsDoes(transfer::InputFile& file, const wire::Job::Import& asked,
                              const transfer::Table& table, const transfer::RecordVisitor& visit) {
  const char delimiter = asked.csv_delimiter().empty() ? ',' : asked.csv_delimiter().front();
  std::vector<std::string> header(asked.csv_header().begin(), asked.csv_header().end());
  while (true) {
    const absl::StatusOr<std::optional<transfer::Row>> next = transfer::ReadRow(file, delimiter);
    RETURN_IF_ERROR(file.status());
    RETURN_IF_ERROR(next.status());
    const std::optional<transfer::Row>& row = *next;
    if (!row) return absl::OkStatus();
    if (header.empty()) {
      ASSIGN_OR_RETURN(header, HeaderIn(*row));
    } else {
      RETURN_IF_ERROR(visit(row->line, ItemOfRow(*row, header, table.key_attributes())));
    }
  }
}

// Adds to `progress`, which is of no use after a failure.
absl::Status LoadObject(const Attempt& attempt, transfer::Storage& bucket, const std::string& key,
                        transfer::Table& table, wire::Job::Progress& progress) {
  std::mutex mutex;
  const auto rejected = [&](std::string_view place, const absl::Status& cause) {
    const std::lock_guard lock(mutex);
    progress.set_bad_items(progress.bad_items() + 1);
    if (progress.bad_items() == 1) {
      progress.set_first_bad_item(
          FailureOf("", fmt::format("{}: {}", place, MessageOf(cause))).message());
    }
    return absl::OkStatus();
  };
  Progress written(/*label=*/"", 0);
  transfer::Loader loader(table, kImportLanes, rejected, written);
  absl::Status added;
  const auto add = [&](uint64_t line, const absl::StatusOr<item::Item>& record) {
    added = attempt.KeepGoing();
    if (added.ok()) added = loader.Add(fmt::format("{}: line {}", key, line), record);
    return added;
  };

  transfer::InputFile file(bucket, key, /*encoding=*/"");
  const wire::Job::Import& asked = attempt.job().import_table();
  absl::Status read = asked.format() == v1::IMPORT_FORMAT_CSV
                          ? ReadCsvAsAwsDoes(file, asked, table, add)
                          : transfer::ReadJson(file, table.key(), add);
  RETURN_IF_ERROR(added);
  // As on AWS, the rest of a malformed object is skipped, and counts as one error.
  if (absl::IsInvalidArgument(read) || absl::IsOutOfRange(read)) read = rejected(key, read);
  RETURN_IF_ERROR(read);
  RETURN_IF_ERROR(loader.Finish());
  progress.set_items(progress.items() + written.items());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Flaw> ImportTable(const Attempt& attempt) {
  const wire::Job& job = attempt.job();
  transfer::Table table(
      {.name = job.table(), .remote = attempt.remote, .loading_table_id = job.table_id()});
  RETURN_IF_ERROR(table.Open());
  ASSIGN_OR_RETURN(const auto bucket, attempt.OpenBucket(""));
  ASSIGN_OR_RETURN(const std::vector<transfer::ObjectEntry> objects,
                   bucket->List(job.prefix(), transfer::Storage::Depth::kAllObjects));
  if (objects.empty()) {
    return absl::NotFoundError(
        fmt::format("no object's key begins with s3://{}/{}", job.bucket(), job.prefix()));
  }
  if (objects.size() > kMaxImportedObjects) {
    return Invalid("an import reads at most {} objects, and the prefix has {}", kMaxImportedObjects,
                   objects.size());
  }

  wire::Job::Progress progress = job.progress();
  for (const transfer::ObjectEntry& object : objects) {
    if (object.name <= progress.last_key()) continue;
    if (!transfer::CheckUtf8(object.name).ok()) return Invalid("an object's key is not UTF-8");
    RETURN_IF_ERROR(LoadObject(attempt, *bucket, object.name, table, progress));
    progress.set_bytes(progress.bytes() + object.bytes);
    progress.set_last_key(object.name);
    attempt.lease.Save(progress);
  }
  if (progress.bad_items() == 0) return Flaw();
  return Flaw(FailureOf(
      "ItemValidationError",
      fmt::format("Left out {}. The first is in {}", Counted(progress.bad_items(), "bad record"),
                  progress.first_bad_item())));
}

}  // namespace roundel::jobs
