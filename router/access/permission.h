#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "policy/policy.h"
#include "roundel/v1/access.pb.h"
#include "roundel/v1/scaling.pb.h"
#include "router/access/caller.h"
#include "router/access/item_use.h"
#include "router/ops/context.h"
#include "router/ops/streams/requests.h"

namespace roundel::router {

struct Stream;

inline constexpr std::string_view kGetItem = "dynamodb:GetItem";
inline constexpr std::string_view kGetRecords = "dynamodb:GetRecords";

// The name of the table that a backup, an export or an import with this id would be of.
inline std::string_view TableOfBackup(std::string_view id) { return id.substr(0, id.find('/')); }

// Asks the caller's policy, and that of each resource, whether they allow an action. The checks
// fail with PermissionDenied. PermissionFor, in router/ops/operations.h, makes one for an
// operation.
//
//   RETURN_IF_ERROR(PermissionFor<ScanRequest>(context).Table(name));
class Permission {
 public:
  using Describe = absl::FunctionRef<absl::StatusOr<ItemUse>(const cluster::Table&)>;

  // The context must outlast it.
  Permission(const Context& context, std::string_view action, Role role);

  // These change what the checks ask.

  // Another action than the operation's own, and another role.
  Permission& As(std::string_view action);
  Permission& Needing(Role role);
  // For the members of a transaction.
  Permission& Within(std::string_view operation);
  // The operation can give away any item. If AWS lacks it, no policy that was written for AWS
  // denies it. So it is also refused where dynamodb:GetItem is denied.
  Permission& Reading();
  // Likewise, where a put, an update or a delete is denied.
  Permission& Rewriting();

  // Tables and what belongs to them.

  absl::Status Table(std::string_view name);
  absl::Status Tables(const auto& names) {
    for (const std::string& name : names) RETURN_IF_ERROR(Table(name));
    return names.empty() ? AnyTable() : absl::OkStatus();
  }
  absl::Status Index(std::string_view table, const std::optional<std::string>& index);
  // Takes the id of a backup, an export or an import.
  absl::Status Backup(std::string_view id);
  // An empty label is the table's latest stream.
  absl::Status Stream(const StreamName& name);
  absl::Status Stream(const router::Stream& stream);
  // To read a stream is dynamodb:GetRecords, by whichever operation.
  absl::Status Records(const StreamName& name) { return As(kGetRecords).Reading().Stream(name); }
  // It is more than reading: whoever joins a trigger takes records from its other copies.
  // Takes its id, or else its name.
  absl::Status Trigger(const std::string& table, uint64_t id, std::string_view name = "");
  // Also fails where AWS's action for a change is denied, or the UpdateTable that it leads to.
  absl::Status Scaling(const v1::UpdateAutoScalingRequest& request);
  absl::Status PolicyOn(const v1::PolicyResource& resource);
  absl::Status AllTables();
  absl::Status AllTablesAnd(std::string_view name);
  // Whatever the key's prefix. The handler must then ask about each table that it lists.
  absl::Status AnyTable();
  // The same if the name is absent or empty.
  absl::Status TableIfNamed(const std::optional<std::string>& name);
  absl::Status StreamsOf(const std::optional<std::string>& table);
  // Whether a list may show the table, or what belongs to it, such as "stream/*". It leaves no
  // trace.
  bool Lists(std::string_view table, std::string_view part = "") const;
  // For an operation whose handler must check, since only that finds out what it is about.
  static absl::Status Later() { return absl::OkStatus(); }

  // Items. `describe` is called only if a policy asks.

  absl::Status Items(std::string_view table, const std::optional<std::string>& index,
                     Describe describe);
  absl::Status Item(const auto& request) { return Page(request, std::nullopt); }
  absl::Status Page(const auto& request, const std::optional<std::string>& index) {
    return Items(request.table_name, index,
                 [&request](const cluster::Table& table) { return UseOf(table, request); });
  }
  absl::Status Each(const auto& members) {
    for (const auto& member : members) RETURN_IF_ERROR(Item(member));
    return members.empty() ? AnyTable() : absl::OkStatus();
  }
  absl::Status Transaction(const TransactWriteItemsRequest& request);

  // A new table also needs the actions that would set its tags and its policy.
  absl::Status Definition(const wire::Table& table);

  // Whether the caller could still do the action once the resource has this policy.
  bool Survives(const policy::Policy& replacement, const cluster::Table& table,
                std::string_view resource);

  // Whether a check has met a table or an index that the router's catalog lacks, and so could not
  // know its policy or its key.
  bool met_unknown() const { return met_unknown_; }

 private:
  struct Target {
    // As in policy::Request.
    std::string resource;
    // Each may be null.
    const cluster::Table* table = nullptr;
    const policy::Policy* policy = nullptr;
    const ItemUse* use = nullptr;
  };
  struct Verdicts {
    bool allow() const { return std::max(own, resources) == policy::Verdict::kAllow; }
    bool deny() const { return std::max(own, resources) == policy::Verdict::kDeny; }

    policy::Verdict own = policy::Verdict::kSilent;
    policy::Verdict resources = policy::Verdict::kSilent;
  };
  // One partition key, and one of the ways in which a write returns its item.
  struct Case {
    const item::List* partition_key = nullptr;
    std::string_view return_values;
  };

  Target TargetOf(std::string_view table, const std::optional<std::string>& index = std::nullopt);
  absl::Status Check(std::string_view table, Target target);
  absl::Status CheckNotDenied(std::string_view action, std::string_view table, const ItemUse* use);
  Verdicts Judge(std::string_view action, const Target& target);
  Verdicts JudgeCase(std::string_view action, const Target& target, const Case& one);
  policy::Values ValuesOf(policy::Key key, std::string_view tag, const Target& target,
                          const Case& one) const;
  absl::Status Denial(std::string_view action, const Target& target, Verdicts verdicts) const;

  const Context& context_;
  const Caller& caller_;
  // Null only for a request that has come through no door.
  const cluster::Catalog* catalog_;
  std::string_view action_;
  Role role_;
  // Where checks are noted, if anywhere.
  Trace* trace_;
  std::string_view enclosing_;
  bool reading_ = false;
  bool rewriting_ = false;
  bool met_unknown_ = false;
  // For the whole request. They take some tens of milliseconds.
  int64_t steps_ = 10'000'000;
};

}  // namespace roundel::router
