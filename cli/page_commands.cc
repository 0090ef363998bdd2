#include <absl/strings/str_replace.h>

#include <optional>
#include <string>
#include <utility>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/item_flags.h"
#include "transfer/plain_json.h"

namespace roundel::cli {
namespace {

struct PageFlags : ReadFlags {
  std::string index;
  std::string filter;
  std::optional<uint32_t> limit;
  uint64_t offset = 0;
  std::optional<v1::Item> start_key;
  bool all = false;
  bool count = false;
};

struct QueryFlags : PageFlags {
  std::string key_condition;
  bool backward = false;
};

struct ScanFlags : PageFlags {
  std::optional<uint32_t> segment;
  std::optional<uint32_t> segments;
};

template <typename Request>
Request NewPagedRead(const PageFlags& flags) {
  auto request = flags.NewRead<Request>();
  request.set_index_name(flags.index);
  request.set_filter_expression(flags.filter);
  if (flags.limit) request.set_limit(*flags.limit);
  if (flags.count) request.set_select(v1::SELECT_COUNT);
  request.set_offset(flags.offset);
  if (flags.start_key) {
    *request.mutable_continuation()->mutable_last_evaluated_key() = *flags.start_key;
    request.mutable_continuation()->set_offset(flags.offset);
  }
  return request;
}

// The flags that carry on from the end of a page, quoted for a shell.
std::string FlagsToContinue(const PageFlags& flags, const v1::Continuation& continuation) {
  std::string text =
      fmt::format("--start-key '{}'",
                  absl::StrReplaceAll(transfer::ItemToJson(continuation.last_evaluated_key()),
                                      {{"'", "\\u0027"}}));
  if (flags.offset > 0) text += fmt::format(" --offset {}", continuation.offset());
  return text;
}

template <typename Request, typename Response>
absl::Status PrintPages(
    const PageFlags& flags, Request request,
    absl::Status (client::Client::*read)(Request, const client::Client::PageVisitor<Response>&)) {
  client::Client client = flags.remote.Connect();
  CostReport cost(flags.consumed, "read");
  uint64_t count = 0;
  const absl::Status status = (client.*read)(std::move(request), [&](const Response& page) {
    cost.Add(page.consumed_capacity());
    count += page.count();
    for (const v1::Item& item : page.items()) PrintLine(transfer::ItemToJson(item));
    if (page.has_continuation() && !flags.all) {
      PrintNote("there may be more: add --all, or " + FlagsToContinue(flags, page.continuation()));
    }
    return flags.all && OutputStatus().ok();
  });
  if (status.ok() && flags.count) PrintLine(std::to_string(count));
  return Explain(status);
}

absl::Status RunQuery(const QueryFlags& flags) {
  auto request = NewPagedRead<v1::QueryRequest>(flags);
  request.set_backward(flags.backward);
  ASSIGN_OR_RETURN(*request.mutable_key_condition_expression(),
                   ConditionOf(flags.key_condition, *request.mutable_expression_attribute_names(),
                               *request.mutable_expression_attribute_values()));
  return PrintPages(flags, std::move(request), &client::Client::QueryPages);
}

absl::Status RunScan(const ScanFlags& flags) {
  auto request = NewPagedRead<v1::ScanRequest>(flags);
  if (flags.segment.has_value() != flags.segments.has_value()) {
    return Invalid("give both --segment and --segments, or neither");
  }
  if (flags.segment) {
    request.set_segment(*flags.segment);
    request.set_total_segments(*flags.segments);
  }
  return PrintPages(flags, std::move(request), &client::Client::ScanPages);
}

void DeclarePaging(Command& command, PageFlags& flags) {
  command.Flag("--index", Text("NAME"), flags.index, "Read this index of the table");
  command.Switch("--all", flags.all, "Read every page, and not only the first");
  command.Switch("--count", flags.count, "Print how many items match, and not the items");
  command.Flag("--filter", Text("EXPRESSION"), flags.filter, "Keep the items for which this holds");
  command.Flag("--limit", Integer<uint32_t>(1), flags.limit,
               "End a page after this many items, filtered out or not");
  command.Flag("--offset", Integer<uint64_t>(), flags.offset, "Skip this many matches first");
  command.Flag("--start-key", JsonItem(), flags.start_key, "Begin after this key");
  flags.DeclareValues(command);
  flags.DeclareReading(command);
}

void DeclareQuery(Command& root) {
  Command& command = root.Subcommand("query", "Print the items under one hash key, in order", R"(
  roundel query music '{"artist": "Nina Simone"}'
  roundel query music '{"artist": "Nina Simone"}' --backward --limit 1
  roundel query music 'artist = :a AND begins_with(song, :s)' \
      --values '{":a": "Nina Simone", ":s": "Sin"}' --all)");
  QueryFlags& flags = command.Runs(RunQuery);
  flags.DeclareTable(command);
  command.Flag("KEY", Text(""), flags.key_condition,
               "The hash key as JSON, or a key condition expression", Command::Required());
  command.Switch("--backward", flags.backward, "In descending order of range key");
  DeclarePaging(command, flags);
}

void DeclareScan(Command& root) {
  Command& command = root.Subcommand("scan", "Print a table's items", R"(
  roundel scan music --all
  roundel scan music --all --count --filter 'plays > :n' --values '{":n": 100}'
  roundel scan music --all --segment 0 --segments 4)");
  ScanFlags& flags = command.Runs(RunScan);
  flags.DeclareTable(command);
  command.Flag("--segment", Integer<uint32_t>(), flags.segment, "Read only this part, from 0");
  command.Flag("--segments", Integer<uint32_t>(1), flags.segments, "How many parts there are");
  DeclarePaging(command, flags);
}

}  // namespace

void DeclarePageCommands(Command& root) {
  DeclareQuery(root);
  DeclareScan(root);
}

}  // namespace roundel::cli
