#include <absl/strings/str_join.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/scaling_flags.h"
#include "cli/table_report.h"
#include "cli/table_syntax.h"
#include "cli/time_syntax.h"
#include "transfer/plain_json.h"

namespace roundel::cli {
namespace {

constexpr const char* kIndexHelp =
    "NAME, then with commas between: hash=KEY:TYPE,\nrange=KEY:TYPE, keys-only or "
    "include=ATTRIBUTE,\nread-units=N, write-units=N";
constexpr const char* kVectorIndexHelp =
    "NAME, then with commas between:\nvector=ATTRIBUTE:DIMENSIONS, distance=cosine,\neuclidean or "
    "dot-product, hash=KEY:TYPE,\nfilter=KEY:TYPE, keys-only or include=ATTRIBUTE";

// Each command declares those that it uses.
struct TableFlags {
  std::string table;
  v1::KeyAttribute hash;
  std::optional<v1::KeyAttribute> range;
  Rates rates;
  bool on_demand = false;
  ScalingFlags scaling;
  std::vector<IndexSpec> global_indexes;
  std::vector<IndexSpec> local_indexes;
  std::vector<IndexSpec> vector_indexes;
  std::vector<std::string> removed_indexes;
  std::vector<IndexRates> index_rates;
  std::optional<bool> deletion_protection;
  std::optional<bool> require_encryption;
  std::optional<uint32_t> recovery_period;
  std::optional<v1::StreamView> stream;
  std::optional<std::string> ttl_attribute;
  bool ttl_off = false;
  bool wait = false;
  bool json = false;
  Remote remote;
};

// What the flags ask of a table that now has the throughput `current`.
absl::StatusOr<v1::Throughput> ThroughputOf(const TableFlags& flags,
                                            const v1::Throughput& current) {
  if (flags.on_demand || !flags.rates.any()) {
    return flags.rates.Over({}, v1::BILLING_MODE_ON_DEMAND);
  }
  if (current.billing_mode() != v1::BILLING_MODE_PROVISIONED &&
      !(flags.rates.read_units && flags.rates.write_units)) {
    return Invalid(
        "give both --read-units and --write-units to provision a table, or add --on-demand to set "
        "a ceiling");
  }
  return flags.rates.Over(current, v1::BILLING_MODE_PROVISIONED);
}

absl::StatusOr<v1::DescribeTableResponse> FetchTable(client::Client& client,
                                                     const std::string& name) {
  v1::DescribeTableRequest request;
  request.set_table_name(name);
  return Explain(client.DescribeTable(request));
}

void PrintOutcome(std::string_view verb, const v1::TableDescription& table) {
  PrintLine(fmt::format("{} table {}: {}", verb, table.table_name(),
                        ThroughputToText(table.throughput())));
}

// A call of its own, after the table's other changes.
absl::Status SetTimeToLive(client::Client& client, const TableFlags& flags,
                           const v1::TableDescription& table) {
  if (!flags.ttl_attribute && !flags.ttl_off) return absl::OkStatus();
  v1::UpdateTimeToLiveRequest request;
  request.set_table_name(flags.table);
  request.mutable_time_to_live()->set_enabled(!flags.ttl_off);
  request.mutable_time_to_live()->set_attribute_name(
      flags.ttl_attribute.value_or(table.time_to_live_attribute()));
  const absl::Status status = Explain(client.UpdateTimeToLive(request).status());
  return status.ok() ? status : WithContext(status, "setting the time to live");
}

absl::Status SetRecovery(client::Client& client, const TableFlags& flags) {
  if (!flags.recovery_period) return absl::OkStatus();
  v1::UpdateContinuousBackupsRequest request;
  request.set_table_name(flags.table);
  request.set_recovery_period_seconds(*flags.recovery_period);
  ASSIGN_OR_RETURN(const auto response, Explain(client.UpdateContinuousBackups(request)));
  if (*flags.recovery_period != 0 && !response.has_window()) {
    PrintNote("the recovery window opens once every partition has heard of it");
  }
  return absl::OkStatus();
}

absl::Status RunTableCreate(const TableFlags& flags) {
  v1::CreateTableRequest request;
  request.set_table_name(flags.table);
  *request.mutable_partition_key() = flags.hash;
  if (flags.range) *request.mutable_sort_key() = *flags.range;
  ASSIGN_OR_RETURN(*request.mutable_throughput(), ThroughputOf(flags, {}));
  const v1::BillingMode mode = request.throughput().billing_mode();
  if (!flags.scaling.scalings.empty() && mode != v1::BILLING_MODE_PROVISIONED) {
    return Invalid("--auto-scale needs --read-units and --write-units, the rates to start with");
  }
  for (const IndexSpec& spec : flags.global_indexes) {
    *request.add_indexes() = spec.ToIndex(v1::INDEX_KIND_GLOBAL, mode);
  }
  for (const v1::ScalingChange& change : flags.scaling.scalings | std::views::join) {
    const std::string& index = change.index_name();
    if (!index.empty() &&
        std::ranges::count(request.indexes(), index, &v1::Index::index_name) == 0) {
      return Invalid("--auto-scale names the index {}, which no --global-index makes", index);
    }
  }
  for (const IndexSpec& spec : flags.local_indexes) {
    v1::Index& index = *request.add_indexes() = spec.ToIndex(v1::INDEX_KIND_LOCAL, mode);
    if (index.partition_key().empty()) *index.add_partition_key() = flags.hash;
  }
  for (const IndexSpec& spec : flags.vector_indexes) {
    *request.add_indexes() = spec.ToIndex(v1::INDEX_KIND_VECTOR, mode);
  }
  request.set_deletion_protection(flags.deletion_protection.value_or(false));
  if (flags.require_encryption.value_or(false)) request.mutable_encryption()->set_required(true);
  request.set_stream_view(flags.stream.value_or(v1::STREAM_VIEW_UNSPECIFIED));
  if (flags.recovery_period) request.set_recovery_period_seconds(*flags.recovery_period);
  client::Client client = flags.remote.Connect();
  ASSIGN_OR_RETURN(const auto response, Explain(client.CreateTable(request)));
  PrintOutcome("Created", response.table());
  RETURN_IF_ERROR(SetTimeToLive(client, flags, response.table()));
  return flags.scaling.Apply(client, response.table());
}

absl::Status RunTableList(const TableFlags& flags) {
  client::Client client = flags.remote.Connect();
  std::vector<std::string> names;
  v1::ListTablesRequest request;
  do {
    ASSIGN_OR_RETURN(const v1::ListTablesResponse page, Explain(client.ListTables(request)));
    names.insert(names.end(), page.table_names().begin(), page.table_names().end());
    request.set_exclusive_start_table_name(page.last_evaluated_table_name());
  } while (!request.exclusive_start_table_name().empty());

  if (flags.json) {
    for (std::string& name : names) name = transfer::JsonString(name);
    PrintLine(fmt::format("[{}]", absl::StrJoin(names, ",")));
  } else {
    for (const std::string& name : names) PrintLine(name);
  }
  return absl::OkStatus();
}

absl::Status RunTableDescribe(const TableFlags& flags) {
  client::Client client = flags.remote.Connect();
  ASSIGN_OR_RETURN(const auto description, FetchTable(client, flags.table));
  if (flags.json) {
    PrintLine(TableToJson(description));
  } else {
    PrintTable(description);
  }
  return absl::OkStatus();
}

// The rates that an index will have after `change`, in its table's billing mode.
absl::StatusOr<v1::IndexThroughput> IndexThroughputOf(const IndexRates& change,
                                                      const v1::TableDescription& table,
                                                      v1::BillingMode mode) {
  for (const v1::IndexDescription& each : table.indexes()) {
    if (each.index().index_name() != change.index) continue;
    v1::IndexThroughput wanted;
    wanted.set_index_name(change.index);
    *wanted.mutable_throughput() = change.rates.Over(each.index().throughput(), mode);
    return wanted;
  }
  return Invalid("the table {} has no index {}", table.table_name(), change.index);
}

// Without the table's name, and so empty if the flags change nothing.
absl::StatusOr<v1::UpdateTableRequest> UpdateOf(const TableFlags& flags,
                                                const v1::TableDescription& table) {
  v1::UpdateTableRequest request;
  v1::BillingMode mode = table.throughput().billing_mode();
  if (flags.on_demand || flags.rates.any()) {
    ASSIGN_OR_RETURN(*request.mutable_throughput(), ThroughputOf(flags, table.throughput()));
    mode = request.throughput().billing_mode();
  }
  for (const IndexSpec& spec : flags.global_indexes) {
    *request.add_add_indexes() = spec.ToIndex(v1::INDEX_KIND_GLOBAL, mode);
  }
  for (const IndexSpec& spec : flags.vector_indexes) {
    *request.add_add_indexes() = spec.ToIndex(v1::INDEX_KIND_VECTOR, mode);
  }
  for (const std::string& name : flags.removed_indexes) request.add_remove_indexes(name);
  for (const IndexRates& change : flags.index_rates) {
    ASSIGN_OR_RETURN(*request.add_index_throughputs(), IndexThroughputOf(change, table, mode));
  }
  if (flags.deletion_protection) request.set_deletion_protection(*flags.deletion_protection);
  if (flags.require_encryption) {
    request.mutable_encryption()->set_required(*flags.require_encryption);
  }
  if (flags.stream) request.set_enable_stream(*flags.stream);
  if (flags.stream == v1::STREAM_VIEW_UNSPECIFIED) request.set_disable_stream(true);
  return request;
}

absl::Status AwaitIndexes(client::Client& client, const std::string& table) {
  std::string reported;
  for (;; std::this_thread::sleep_for(200ms)) {
    ASSIGN_OR_RETURN(const auto current, FetchTable(client, table));
    std::vector<std::string> pending;
    for (const v1::IndexDescription& each : current.table().indexes()) {
      if (each.status() == v1::INDEX_STATUS_ACTIVE) continue;
      pending.push_back(fmt::format("{} is {}", each.index().index_name(), IndexStateToText(each)));
    }
    if (pending.empty()) return absl::OkStatus();
    const std::string progress = absl::StrJoin(pending, "; ");
    if (std::exchange(reported, progress) != progress) PrintNote(progress);
  }
}

absl::Status RunTableUpdate(const TableFlags& flags) {
  // Only a flag that changes something can fail against a table of which nothing is known.
  const absl::StatusOr<v1::UpdateTableRequest> any = UpdateOf(flags, {});
  const bool alters = !any.ok() || any->ByteSizeLong() > 0;
  if (!alters && !flags.ttl_attribute && !flags.ttl_off && !flags.recovery_period &&
      !flags.scaling.any()) {
    return Invalid("nothing to change; see `roundel table update --help`");
  }
  if (flags.ttl_attribute && flags.ttl_off) return Invalid("give --ttl or --ttl-off, not both");
  client::Client client = flags.remote.Connect();
  ASSIGN_OR_RETURN(const auto current, FetchTable(client, flags.table));
  v1::TableDescription table = current.table();
  if (flags.ttl_off && table.time_to_live_attribute().empty()) {
    return Invalid("the items of {} have no time to live", flags.table);
  }
  if (alters) {
    ASSIGN_OR_RETURN(v1::UpdateTableRequest request, UpdateOf(flags, table));
    request.set_table_name(flags.table);
    ASSIGN_OR_RETURN(const auto response, Explain(client.UpdateTable(request)));
    table = response.table();
  }
  RETURN_IF_ERROR(SetTimeToLive(client, flags, table));
  RETURN_IF_ERROR(SetRecovery(client, flags));
  if (flags.scaling.any()) {
    RETURN_IF_ERROR(flags.scaling.Apply(client, table));
    // New bounds may have moved the rates.
    ASSIGN_OR_RETURN(const auto scaled, FetchTable(client, flags.table));
    table = scaled.table();
  }
  if (flags.wait) RETURN_IF_ERROR(AwaitIndexes(client, flags.table));
  PrintOutcome("Updated", table);
  return absl::OkStatus();
}

absl::Status RunTableDelete(const TableFlags& flags) {
  v1::DeleteTableRequest request;
  request.set_table_name(flags.table);
  ASSIGN_OR_RETURN(const auto response, Explain(flags.remote.Connect().DeleteTable(request)));
  PrintLine("Deleted table " + flags.table);
  if (const uint32_t period = response.table().recovery_period_seconds(); period != 0) {
    PrintNote(fmt::format("its items are kept for {}, and `roundel table restore` brings them back",
                          RecoveryPeriodToText(period)));
  }
  return absl::OkStatus();
}

void DeclareTableName(Command& command, TableFlags& flags) {
  command.Flag("TABLE", Text(""), flags.table, "The table's name", Command::Required());
}

void DeclareRates(Command& command, TableFlags& flags) {
  command.Flag("--read-units", Integer<uint64_t>(), flags.rates.read_units,
               "Provision this many read units a second");
  command.Flag("--write-units", Integer<uint64_t>(), flags.rates.write_units,
               "Provision this many write units a second");
  command.Switch("--on-demand", flags.on_demand, "Provision nothing; any units given are ceilings");
  flags.scaling.Declare(command);
}

void DeclareProtection(Command& command, TableFlags& flags) {
  const Syntax<bool> on_or_off = Choice<bool>("on|off", {{"on", true}, {"off", false}});
  command.Flag("--deletion-protection", on_or_off, flags.deletion_protection,
               "While this is on, the table cannot be deleted");
  command.Flag("--require-encryption", on_or_off, flags.require_encryption,
               "While this is on, every node must have an --encryption-key");
  command.Flag("--recovery", RecoveryPeriod(), flags.recovery_period,
               "Keep the table's past for so long, up to 35d; or off");
}

void DeclareStreamAndExpiry(Command& command, TableFlags& flags) {
  command.Flag("--stream", StreamViews(), flags.stream,
               "Record changes: keys-only, new, old, new-and-old or off");
  command.Flag("--ttl", Text("ATTRIBUTE"), flags.ttl_attribute,
               "Delete each item at this time, in seconds since 1970");
}

void DeclareTableCreate(Command& table) {
  Command& command = table.Subcommand("create", "Create a table", R"(
  roundel table create music --hash artist:S --range song:S
  roundel table create users --hash id:N --read-units 100 --write-units 50
  roundel table create plays --hash user:S --range at:N \
      --global-index by_song,hash=song:S,range=at:N,keys-only \
      --local-index by_length,range=seconds:N,include=song
  roundel table create songs --hash title:S \
      --vector-index by_sound,vector=sound:768,filter=genre:S)");
  TableFlags& flags = command.Runs(RunTableCreate);
  DeclareTableName(command, flags);
  command.Flag("--hash", TypedKey(), flags.hash, "The partition key, of type S, N or B",
               Command::Required());
  command.Flag("--range", TypedKey(), flags.range, "The sort key, of type S, N or B");
  DeclareRates(command, flags);
  command.Repeatable("--global-index", IndexSpecs(), flags.global_indexes, kIndexHelp);
  command.Repeatable("--local-index", IndexSpecs(), flags.local_indexes,
                     "The same, without hash= and units");
  command.Repeatable("--vector-index", VectorIndexSpecs(), flags.vector_indexes, kVectorIndexHelp);
  DeclareStreamAndExpiry(command, flags);
  DeclareProtection(command, flags);
  DeclareRemote(command, flags.remote);
}

void DeclareTableList(Command& table) {
  Command& command = table.Subcommand("list", "Print the names of the tables");
  TableFlags& flags = command.Runs(RunTableList);
  command.Switch("--json", flags.json, "Print JSON");
  DeclareRemote(command, flags.remote);
}

void DeclareTableDescribe(Command& table) {
  Command& command = table.Subcommand("describe", "Show a table's keys, indexes and capacity");
  TableFlags& flags = command.Runs(RunTableDescribe);
  DeclareTableName(command, flags);
  command.Switch("--json", flags.json, "Print JSON");
  DeclareRemote(command, flags.remote);
}

void DeclareTableUpdate(Command& table) {
  Command& command = table.Subcommand("update", "Change a table while it serves", R"(
  roundel table update users --write-units 500
  roundel table update users --auto-scale read=5-500,write=5-200,target=70
  roundel table update users --on-demand
  roundel table update users --add-index by_email,hash=email:S --wait)");
  TableFlags& flags = command.Runs(RunTableUpdate);
  DeclareTableName(command, flags);
  DeclareRates(command, flags);
  command.Repeatable("--add-index", IndexSpecs(), flags.global_indexes, kIndexHelp);
  command.Repeatable("--add-vector-index", VectorIndexSpecs(), flags.vector_indexes,
                     kVectorIndexHelp);
  command.Repeatable("--remove-index", Text("NAME"), flags.removed_indexes,
                     "A global or vector index");
  command.Repeatable("--index-units", IndexRateChanges(), flags.index_rates,
                     "NAME,read-units=N,write-units=N of a global index");
  command.Switch("--wait", flags.wait, "Wait until indexes are filled or gone");
  DeclareStreamAndExpiry(command, flags);
  command.Switch("--ttl-off", flags.ttl_off, "Stop deleting items that have expired");
  DeclareProtection(command, flags);
  DeclareRemote(command, flags.remote);
}

void DeclareTableDelete(Command& table) {
  Command& command = table.Subcommand("delete", "Delete a table and all its items");
  TableFlags& flags = command.Runs(RunTableDelete);
  DeclareTableName(command, flags);
  DeclareRemote(command, flags.remote);
}

}  // namespace

void DeclareTableCommands(Command& root) {
  Command& table = root.Subcommand("table", "Create, inspect, change, delete or recover tables");
  DeclareTableCreate(table);
  DeclareTableList(table);
  DeclareTableDescribe(table);
  DeclareTableUpdate(table);
  DeclareTableDelete(table);
  DeclareTableRecoveryCommands(table);
}

}  // namespace roundel::cli
