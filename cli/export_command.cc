#include <utility>

#include "base/interruption.h"
#include "base/progress.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/transfer_flags.h"
#include "router/dynamodb/writer.h"
#include "router/item_message.h"
#include "transfer/csv_output.h"
#include "transfer/output_file.h"
#include "transfer/plain_json.h"
#include "transfer/table.h"

namespace roundel::cli {
namespace {

enum class OutputFormat { kDynamoDbLines, kPlainLines, kPlainArray, kCsv };

struct ExportFlags {
  transfer::TableOptions table;
  std::string path;
  std::optional<OutputFormat> format;
  std::optional<char> delimiter;
  bool gzip = false;
  bool consistent = true;
};

OutputFormat FormatFor(const std::string& path) {
  const std::string extension = transfer::InnerExtension(path);
  if (extension == ".csv" || extension == ".tsv") return OutputFormat::kCsv;
  if (extension != ".json") return OutputFormat::kPlainLines;
  // That is how AWS names its files.
  return transfer::HasGzipName(path) ? OutputFormat::kDynamoDbLines : OutputFormat::kPlainArray;
}

std::string_view Describe(OutputFormat format) {
  if (format == OutputFormat::kCsv) return "CSV";
  if (format == OutputFormat::kDynamoDbLines) return "DynamoDB JSON lines";
  return format == OutputFormat::kPlainLines ? "JSON lines" : "a JSON array";
}

std::string ToLine(item::Item item, OutputFormat format) {
  if (format == OutputFormat::kDynamoDbLines) {
    router::dynamodb::Writer line;
    line.Key("Item").Item(item);
    return std::move(line).Finish();
  }
  v1::Item message;
  router::Fill(std::move(item), message);
  return transfer::ItemToJson(message);
}

using Pages = transfer::CsvWriter::Pages;

absl::Status WriteLines(const Pages& pages, OutputFormat format, transfer::OutputFile& out) {
  RETURN_IF_ERROR(out.Write(""));  // Even an empty gzip file has a header.
  return pages([&](std::vector<item::Item> items) {
    std::string text;
    for (item::Item& item : items) text.append(ToLine(std::move(item), format)) += '\n';
    return out.Write(std::move(text));
  });
}

absl::Status WriteArray(const Pages& pages, transfer::OutputFile& out) {
  RETURN_IF_ERROR(out.Write("["));
  RETURN_IF_ERROR(pages([&](std::vector<item::Item> items) {
    std::string text;
    for (item::Item& item : items) {
      text.append(text.empty() ? "\n" : ",\n") +=
          ToLine(std::move(item), OutputFormat::kPlainArray);
    }
    return out.Write(std::move(text), ",");
  }));
  return out.Write("\n]\n");
}

absl::Status WriteCsv(const Pages& pages, const ExportFlags& flags, transfer::Table& table,
                      transfer::OutputFile& out) {
  const char delimiter =
      flags.delimiter.value_or(transfer::InnerExtension(flags.path) == ".tsv" ? '\t' : ',');
  // An export to a bucket may be far larger than this machine's disk.
  const bool spools = !transfer::IsS3Location(flags.path);
  transfer::File spool;
  if (spools) {
    ASSIGN_OR_RETURN(spool, transfer::TemporaryFile());
  }
  transfer::CsvWriter writer(table, delimiter, std::move(spool));
  const auto add = [&](const std::vector<item::Item>& items) -> absl::Status {
    RETURN_IF_ERROR(InterruptionStatus());
    return writer.Add(items);
  };
  RETURN_IF_ERROR(spools ? pages(add) : table.Scan(flags.consistent, add));
  return spools ? writer.WriteTo(out) : writer.WriteTo(out, pages);
}

absl::Status OpenExportTarget(const ExportFlags& flags, transfer::OutputFile& out) {
  if (!transfer::IsS3Location(flags.path)) return out.Open(flags.path);
  ASSIGN_OR_RETURN(transfer::StoredObject object,
                   transfer::ObjectInBucket(flags.path, StorageOptionsOf(flags.table.remote)));
  DeferInterruption();  // The parts of an upload take up room until it is aborted.
  return out.Open(std::move(object));
}

absl::Status RunExport(const ExportFlags& flags) {
  const OutputFormat format = flags.format.value_or(FormatFor(flags.path));
  if (!flags.format && transfer::InnerExtension(flags.path).starts_with(".xls")) {
    return Invalid("workbooks are not supported; a spreadsheet opens a file that ends in .csv");
  }
  if (flags.delimiter && format != OutputFormat::kCsv) return Invalid("--delimiter is for CSV");
  transfer::Table table(flags.table);
  RETURN_IF_ERROR(table.Open());
  transfer::OutputFile out(flags.gzip || transfer::HasGzipName(flags.path));
  RETURN_IF_ERROR(OpenExportTarget(flags, out));

  Progress progress("exporting", table.item_count());
  const Pages pages = [&](const transfer::Table::PageVisitor& visit) {
    return table.Scan(flags.consistent, [&](std::vector<item::Item> items) -> absl::Status {
      RETURN_IF_ERROR(InterruptionStatus());
      progress.Advance(items.size(), items.size());
      return items.empty() ? absl::OkStatus() : visit(std::move(items));
    });
  };
  if (format == OutputFormat::kCsv) {
    RETURN_IF_ERROR(WriteCsv(pages, flags, table, out));
  } else if (format == OutputFormat::kPlainArray) {
    RETURN_IF_ERROR(WriteArray(pages, out));
  } else {
    RETURN_IF_ERROR(WriteLines(pages, format, out));
  }
  RETURN_IF_ERROR(out.Commit());
  PrintNote(fmt::format("exported {}, as {}", progress.Summary(), Describe(format)));
  return absl::OkStatus();
}

}  // namespace

void DeclareExportCommand(Command& root) {
  Command& command = root.Subcommand(
      "export",
      "Write a table's items as JSON or CSV\n"
      "The file's name gives the format: .jsonl is JSON lines, .json an array, .json.gz DynamoDB\n"
      "JSON as AWS exports it, and .csv and .tsv are CSV. A name in .gz is gzipped.",
      R"(
  roundel export music music.json.gz
  roundel export music s3://reports/music.csv
  roundel export music --format csv | less)");
  auto& flags = command.Runs(RunExport);
  DeclareTable(command, flags.table, "The table to read");
  command.Flag("FILE", Location(), flags.path,
               "Or s3://BUCKET/KEY. Replaced once the export is whole; - is standard output",
               Command::Default("-"));
  command.Flag("--format",
               Choice<OutputFormat>("FORMAT", {{"dynamodb", OutputFormat::kDynamoDbLines},
                                               {"jsonl", OutputFormat::kPlainLines},
                                               {"json", OutputFormat::kPlainArray},
                                               {"csv", OutputFormat::kCsv}}),
               flags.format, "dynamodb, jsonl, json or csv (default: by the name, or else jsonl)");
  command.Switch("--gzip", flags.gzip, "Compress, whatever the name");
  command.Flag("--delimiter", Delimiter(), flags.delimiter, "CSV: , ; | or tab");
  command.Switch("--consistent", flags.consistent,
                 "Read strongly, at twice the cost (default: on)");
}

}  // namespace roundel::cli
