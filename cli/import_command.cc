#include <absl/container/flat_hash_set.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/table_syntax.h"
#include "cli/transfer_flags.h"
#include "transfer/csv_input.h"
#include "transfer/files.h"
#include "transfer/json_input.h"
#include "transfer/loader.h"
#include "transfer/sources.h"

namespace roundel::cli {
namespace {

enum class InputFormat { kJson, kCsv };

struct ImportFlags {
  transfer::TableOptions table;
  std::vector<std::string> paths;
  std::optional<v1::KeyAttribute> hash;
  std::optional<v1::KeyAttribute> range;
  std::optional<InputFormat> format;
  std::string encoding;
  transfer::CsvOptions csv;
  uint64_t max_errors = 0;
};

// Notices records that replace earlier ones, which is how a wrong choice of key loses data.
class RepeatedKeys {
 public:
  void See(const std::string& key, const std::string& place) {
    const size_t hash = std::hash<std::string>()(key);
    if (hashes_.contains(hash)) {
      if (count_++ == 0) first_place_ = place;
    } else if (hashes_.size() < kMostKeys) {
      hashes_.insert(hash);
    }
  }

  void Report() const {
    if (count_ == 0) return;
    PrintNote(fmt::format("{}: this key came before; in all, {}{} replaced an earlier one",
                          first_place_, hashes_.size() == kMostKeys ? "at least " : "",
                          Counted(count_, "record")));
  }

 private:
  // As many as fit in 18 MB.
  static constexpr size_t kMostKeys = 1'800'000;

  absl::flat_hash_set<size_t> hashes_;
  uint64_t count_ = 0;
  std::string first_place_;
};

absl::StatusOr<InputFormat> FormatOf(const std::string& path, std::string_view start) {
  if (start.starts_with("PK\x03\x04") || start.starts_with("\xd0\xcf\x11\xe0")) {
    return Invalid("workbooks and zip files are not supported; save the sheet as CSV");
  }
  if (start.starts_with("$ion_")) return Invalid("Ion is not supported; ask AWS for DynamoDB JSON");
  const std::string extension = transfer::InnerExtension(path);
  if (extension == ".csv" || extension == ".tsv") return InputFormat::kCsv;
  const size_t first = start.find_first_not_of(" \t\r\n");
  const bool json = first == std::string_view::npos || start[first] == '{' || start[first] == '[' ||
                    extension.find("json") != std::string::npos;
  return json ? InputFormat::kJson : InputFormat::kCsv;
}

class Import {
 public:
  Import(const ImportFlags& flags, transfer::Table& table, Progress& progress)
      : flags_(flags),
        table_(table),
        progress_(progress),
        loader_(table, flags.table.parallel, flags.max_errors, progress) {}

  absl::Status Run(const std::vector<transfer::Source>& sources) {
    transfer::CsvSurvey survey(table_, flags_.csv);
    std::vector<Input> inputs;
    for (const transfer::Source& source : sources) {
      Input& input =
          inputs.emplace_back(Input{source, source.path == "-" ? "standard input" : source.path});
      RETURN_IF_ERROR(WithContext(Examine(input, survey), input.name));
    }
    RETURN_IF_ERROR(survey.CheckFlags());
    absl::Status status;
    for (Input& input : inputs) {
      if (status.ok()) status = Read(input);
    }
    // What came before a failure is written too.
    status.Update(loader_.Finish());
    repeated_.Report();
    return status.ok() ? table_.Create() : status;
  }

 private:
  struct Input {
    const transfer::Source& source;
    std::string name;
    // Kept open only if it may be a pipe, since a folder can hold more files than a process may.
    std::unique_ptr<transfer::InputFile> file;
    transfer::FileReader read;
  };

  absl::Status Examine(Input& input, transfer::CsvSurvey& survey) const {
    auto file = input.source.Open(flags_.encoding);
    const std::string_view start = file->Peek();
    if (start.empty()) RETURN_IF_ERROR(file->status());
    ASSIGN_OR_RETURN(const InputFormat apparent, FormatOf(input.source.path, start));
    if (start.empty() || flags_.format.value_or(apparent) == InputFormat::kJson) {
      input.read = [this](transfer::InputFile& json, const transfer::RecordVisitor& visit) {
        return transfer::ReadJson(json, table_.key(), visit);
      };
    } else {
      ASSIGN_OR_RETURN(input.read, survey.Add(*file, input.name));
    }
    if (input.source.may_be_pipe()) input.file = std::move(file);
    return absl::OkStatus();
  }

  absl::Status Read(Input& input) {
    const transfer::Source& source = input.source;
    const std::string& name = input.name;
    const std::unique_ptr<transfer::InputFile> file =
        input.file ? std::move(input.file) : source.Open(flags_.encoding);
    uint64_t records = 0;
    uint64_t counted_bytes = 0;
    absl::Status added;
    const absl::Status read =
        input.read(*file, [&](uint64_t line, const absl::StatusOr<item::Item>& record) {
          ++records;
          const uint64_t bytes = std::max(file->stored_bytes_read(), counted_bytes);
          progress_.Advance(0, bytes - std::exchange(counted_bytes, bytes));
          return added = Add(fmt::format("{}: line {}", name, line), record);
        });
    RETURN_IF_ERROR(added);
    RETURN_IF_ERROR(WithContext(read, name));
    if (records == source.records.value_or(records)) return absl::OkStatus();
    return Invalid("{} has {}, but its manifest says {}", name, Counted(records, "record"),
                   *source.records);
  }

  absl::Status Add(std::string place, const absl::StatusOr<item::Item>& record) {
    if (record.ok() && item::ValidateKeyOfItem(table_.key(), *record).ok()) {
      // No sooner, so that a mistyped --hash leaves no table behind.
      RETURN_IF_ERROR(table_.Create());
      repeated_.See(item::EncodeKey(table_.key(), *record), place);
    }
    return loader_.Add(std::move(place), record);
  }

  const ImportFlags& flags_;
  transfer::Table& table_;
  Progress& progress_;
  transfer::Loader loader_;
  RepeatedKeys repeated_;
};

std::optional<v1::CreateTableRequest> DesignOf(const ImportFlags& flags) {
  if (!flags.hash) return std::nullopt;
  v1::CreateTableRequest design;
  *design.mutable_partition_key() = *flags.hash;
  if (flags.range) *design.mutable_sort_key() = *flags.range;
  return design;
}

absl::Status RunImport(const ImportFlags& flags) {
  if (flags.range && !flags.hash) return Invalid("--range needs --hash");
  if (flags.paths.empty() && isatty(STDIN_FILENO) != 0) return Invalid("name a file to import");
  ASSIGN_OR_RETURN(
      const std::vector<transfer::Source> sources,
      transfer::FindSources(flags.paths.empty() ? std::vector<std::string>{"-"} : flags.paths,
                            StorageOptionsOf(flags.table.remote)));
  transfer::Table table(flags.table);
  const absl::Status opened = table.Open(DesignOf(flags));
  if (absl::IsNotFound(opened)) {
    return Invalid("there is no table {}; to create it, name its key, as in --hash id:S",
                   flags.table.name);
  }
  RETURN_IF_ERROR(opened);

  uint64_t bytes = 0;
  for (const transfer::Source& source : sources) bytes += source.bytes;
  Progress progress("importing", bytes);
  const absl::Status status = Import(flags, table, progress).Run(sources);
  if (status.ok() || progress.items() > 0) PrintNote("imported " + progress.Summary());
  return status;
}

Syntax<transfer::Heading> TypedHeading() {
  return {"NAME:TYPE", [](std::string_view text) -> absl::StatusOr<transfer::Heading> {
            transfer::Heading heading = transfer::Heading::Parse(text);
            if (heading.type && !heading.name.empty()) return heading;
            return Invalid("'{:.60}' is not a name and then :S, :N, :B, :BOOL or :JSON", text);
          }};
}

void DeclareCsv(Command& command, transfer::CsvOptions& csv) {
  command.Repeatable("--column", TypedHeading(), csv.columns,
                     "CSV: a column's type, which is S, N, B, BOOL or JSON; may be repeated");
  command.Repeatable("--null", Text("TEXT"), csv.nulls,
                     "CSV: among numbers or booleans, a cell that means none; may be repeated");
  command.Flag("--decimal", Choice<char>("MARK", {{"point", '.'}, {"comma", ','}}),
               csv.decimal_mark, "CSV: point for 1,234.5, or comma for 1.234,5");
  command.Flag("--delimiter", Delimiter(), csv.delimiter,
               "CSV: , ; | or tab (default: as in the header)");
}

}  // namespace

void DeclareImportCommand(Command& root) {
  Command& command = root.Subcommand(
      "import",
      "Load a table from JSON, CSV or an export of AWS's\n"
      "Files may be gzipped. A record replaces the item with its key, so running again is safe.",
      R"(
  roundel import music songs.csv --hash artist:S --range song:S
  roundel import music s3://exports/AWSDynamoDB/01700000000000-1a2b3c4d)");
  auto& flags = command.Runs(RunImport);
  DeclareTable(command, flags.table, "The table to load");
  command.Repeatable("PATH", Location(), flags.paths,
                     "Files or folders, local or s3://BUCKET/KEY (default: standard input)");
  command.Flag("--hash", TypedKey(), flags.hash, "Create the table, if missing, with this key");
  command.Flag("--range", TypedKey(), flags.range, "And with this sort key");
  command.Flag("--format",
               Choice<InputFormat>("FORMAT", {{"dynamodb", InputFormat::kJson},
                                              {"jsonl", InputFormat::kJson},
                                              {"json", InputFormat::kJson},
                                              {"csv", InputFormat::kCsv}}),
               flags.format, "json or csv (default: as the file's name and start suggest)");
  command.Flag("--encoding", Text("NAME"), flags.encoding,
               "Such as windows-1252 (default: UTF-8, or UTF-16 with a byte-order mark)");
  DeclareCsv(command, flags.csv);
  DeclareMaxErrors(command, flags.max_errors);
}

}  // namespace roundel::cli
