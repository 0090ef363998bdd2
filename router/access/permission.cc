#include "router/access/permission.h"

#include <absl/strings/match.h>
#include <absl/time/time.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "cluster/streams.h"
#include "item/messages.h"
#include "policy/arn.h"
#include "router/ops/streams/stream.h"
#include "router/request_log.h"

namespace roundel::router {
namespace {

using policy::Key;
using policy::Values;
using policy::Verdict;

constexpr std::string_view kOwnService = "roundel:";
// Longer than any resource that exists.
constexpr size_t kMaxResourceShown = 600;

// In the order of TransactWrite::Kind.
constexpr auto kMemberActions =
    std::to_array<std::string_view>({"dynamodb:PutItem", "dynamodb:UpdateItem",
                                     "dynamodb:DeleteItem", "dynamodb:ConditionCheckItem"});

Values Only(std::string_view value) {
  Values values;
  if (!value.empty()) values.list.emplace_back(value);
  return values;
}

Values Truth(bool value) { return Only(value ? "true" : "false"); }

// A value that can be no key's stands for any.
Values KeyText(const item::Value& value) {
  if (const auto* text = value.As<std::string>()) return {.list = {*text}};
  if (const auto* number = value.As<item::Number>()) return Only(number->ToString());
  if (const auto* binary = value.As<item::Binary>()) return {.list = {item::Base64(binary->bytes)}};
  return {.every = true};
}

Values ItemValues(Key key, const ItemUse& use, const item::List* partition_key) {
  if (key == Key::kFullTableScan)
    return use.full_table_scan ? Truth(*use.full_table_scan) : Values();
  if (key == Key::kAttributes || key == Key::kSelect) {
    if (use.everything) return {.every = true};
    if (key == Key::kSelect) return Only(use.select);
    return {.list{use.attributes.begin(), use.attributes.end()}};
  }
  if (partition_key == nullptr) return {.every = true};
  const auto part = static_cast<size_t>(key);
  return part < partition_key->size() ? KeyText((*partition_key)[part]) : Values();
}

Values TagOf(const cluster::Table* table, std::string_view name) {
  Values values;
  if (table == nullptr) return values;
  // Tags' names may differ only in case, and the names of condition keys have none.
  for (const wire::Tag& tag : table->entry.tags()) {
    if (absl::EqualsIgnoreCase(tag.key(), std::string(name))) values.list.push_back(tag.value());
  }
  return values;
}

}  // namespace

Permission::Permission(const Context& context, std::string_view action, Role role)
    : context_(context),
      caller_(context.caller),
      catalog_(context.proxy.catalog().get()),
      action_(action),
      role_(role),
      trace_(caller_.trace()) {
  if (trace_ != nullptr && trace_->operation.borrows) action_ = trace_->operation.action;
}

Permission& Permission::As(std::string_view action) {
  action_ = action;
  return *this;
}

Permission& Permission::Needing(Role role) {
  role_ = role;
  return *this;
}

Permission& Permission::Within(std::string_view operation) {
  enclosing_ = operation;
  return *this;
}

Permission& Permission::Reading() {
  reading_ = true;
  return *this;
}

Permission& Permission::Rewriting() {
  rewriting_ = true;
  return *this;
}

absl::Status Permission::Table(std::string_view name) { return Check(name, TargetOf(name)); }

absl::Status Permission::Index(std::string_view table, const std::optional<std::string>& index) {
  return Check(table, TargetOf(table, index));
}

absl::Status Permission::Backup(std::string_view id) {
  return Check(TableOfBackup(id), {.resource = fmt::format("table/{}", id)});
}

absl::Status Permission::Stream(const StreamName& name) {
  if (catalog_ != nullptr) {
    const absl::StatusOr<router::Stream> stream = StreamNamed(context_.proxy.catalog(), name);
    if (stream.ok()) return Stream(*stream);
  }
  met_unknown_ = true;
  const auto& [table, label] = name;
  return Check(table,
               {.resource = fmt::format("table/{}/stream/{}", table, label.empty() ? "*" : label)});
}

absl::Status Permission::Stream(const router::Stream& stream) {
  const auto [table, label] = stream.summary().name;
  return Check(table, {.resource = fmt::format("table/{}/stream/{}", table, label),
                       .table = stream.table,
                       .policy = stream.table->FindPolicy(stream.id())});
}

absl::Status Permission::Scaling(const v1::UpdateAutoScalingRequest& request) {
  const std::string& table = request.table_name();
  RETURN_IF_ERROR(Table(table));
  std::set<std::string_view> actions;
  for (const v1::ScalingChange& change : request.changes()) {
    const bool bounds = change.has_min_units() || change.has_max_units();
    const bool suspends = change.has_scale_in_suspended() || change.has_scale_out_suspended();
    if (bounds || suspends || change.has_policy()) actions.insert("dynamodb:UpdateTable");
    if (bounds || suspends) actions.insert("application-autoscaling:RegisterScalableTarget");
    if (change.has_policy()) actions.insert("application-autoscaling:PutScalingPolicy");
    if (change.remove()) actions.insert("application-autoscaling:DeregisterScalableTarget");
    if (!change.remove_policy().empty()) {
      actions.insert("application-autoscaling:DeleteScalingPolicy");
    }
  }
  for (const std::string_view action : actions) {
    RETURN_IF_ERROR(CheckNotDenied(action, table, /*use=*/nullptr));
  }
  return absl::OkStatus();
}

absl::Status Permission::Trigger(const std::string& table, uint64_t id, std::string_view name) {
  As("roundel:RunTrigger").Reading();
  if (catalog_ == nullptr) return Stream(StreamName{table});
  const wire::Cluster& cluster = catalog_->cluster();
  const wire::Trigger* trigger =
      id != 0 ? cluster::FindTrigger(cluster, id) : cluster::FindTrigger(cluster, table, name);
  // It keeps to its stream when that is disabled, or its table deleted.
  if (trigger != nullptr && trigger->table() == table) {
    const auto stream = StreamWithId(context_.proxy.catalog(), {trigger->stream()});
    if (stream.ok()) return Stream(*stream);
  }
  return Stream(StreamName{table});
}

absl::Status Permission::PolicyOn(const v1::PolicyResource& resource) {
  return resource.has_stream_label() ? Stream({resource.table_name(), resource.stream_label()})
                                     : Table(resource.table_name());
}

absl::Status Permission::AllTables() { return Check("", {.resource = "*"}); }

absl::Status Permission::AllTablesAnd(std::string_view name) {
  RETURN_IF_ERROR(AllTables());
  return Table(name);
}

absl::Status Permission::AnyTable() { return Check("", {.resource = "table/*"}); }

absl::Status Permission::TableIfNamed(const std::optional<std::string>& name) {
  return name && !name->empty() ? Table(*name) : AnyTable();
}

absl::Status Permission::StreamsOf(const std::optional<std::string>& table) {
  if (!table || table->empty()) return AnyTable();
  return Check(*table, {.resource = fmt::format("table/{}/stream/*", *table)});
}

bool Permission::Lists(std::string_view table, std::string_view part) const {
  // A list is as long as the catalog, so each entry has steps of its own.
  Permission entry = *this;
  entry.trace_ = nullptr;
  if (part.empty()) return entry.Table(table).ok();
  return entry.Check(table, {.resource = fmt::format("table/{}/{}", table, part)}).ok();
}

absl::Status Permission::Items(std::string_view table, const std::optional<std::string>& index,
                               Describe describe) {
  Target target = TargetOf(table, index);
  const Principal* principal = caller_.principal();
  const bool tested = (principal != nullptr && principal->policy.tests_items()) ||
                      (target.policy != nullptr && target.policy->tests_items());
  if (!tested || caller_.internal()) return Check(table, std::move(target));
  ItemUse use = ItemUse::Everything();
  if (target.table != nullptr) {
    ASSIGN_OR_RETURN(use, describe(*target.table));
  }
  target.use = &use;
  return Check(table, std::move(target));
}

absl::Status Permission::Transaction(const TransactWriteItemsRequest& request) {
  Within("TransactWriteItems");
  for (const TransactWrite& write : request.writes) {
    RETURN_IF_ERROR(As(kMemberActions.at(static_cast<size_t>(write.kind))).Item(write));
  }
  return absl::OkStatus();
}

absl::Status Permission::Definition(const wire::Table& table) {
  RETURN_IF_ERROR(Table(table.name()));
  if (!table.tags().empty()) RETURN_IF_ERROR(As("dynamodb:TagResource").Table(table.name()));
  return table.has_policy() ? As("dynamodb:PutResourcePolicy").Table(table.name())
                            : absl::OkStatus();
}

bool Permission::Survives(const policy::Policy& replacement, const cluster::Table& table,
                          std::string_view resource) {
  return Judge(action_, {std::string(resource), &table, &replacement}).allow();
}

Permission::Target Permission::TargetOf(std::string_view table,
                                        const std::optional<std::string>& index) {
  Target target{.resource = "table/",
                .table = catalog_ != nullptr ? catalog_->FindTable(table) : nullptr};
  target.resource += table;
  if (index) target.resource.append("/index/").append(*index);
  if (target.table == nullptr || (index && target.table->FindIndex(*index) == nullptr)) {
    met_unknown_ = true;
  }
  if (target.table != nullptr) target.policy = target.table->FindPolicy(target.table->id());
  return target;
}

absl::Status Permission::Check(std::string_view table, Target target) {
  if (caller_.internal()) return absl::OkStatus();
  if (caller_.principal() == nullptr) {
    return absl::PermissionDeniedError("The request needs an access key");
  }
  if (trace_ != nullptr) trace_->NoteTable(table);
  static const ItemUse kEverything = ItemUse::Everything();
  if (target.use == nullptr && (reading_ || rewriting_)) target.use = &kEverything;
  if (const Verdicts verdicts = Judge(action_, target); !verdicts.allow()) {
    return Denial(action_, target, verdicts);
  }
  if (table.empty() || !action_.starts_with(kOwnService)) return absl::OkStatus();
  if (reading_) RETURN_IF_ERROR(CheckNotDenied(kGetItem, table, target.use));
  for (size_t i = 0; rewriting_ && i + 1 < kMemberActions.size(); ++i) {
    RETURN_IF_ERROR(CheckNotDenied(kMemberActions.at(i), table, target.use));
  }
  return absl::OkStatus();
}

absl::Status Permission::CheckNotDenied(std::string_view action, std::string_view table,
                                        const ItemUse* use) {
  Target target = TargetOf(table);
  target.use = use;
  const Verdicts verdicts = Judge(action, target);
  return verdicts.deny() ? Denial(action, target, verdicts) : absl::OkStatus();
}

// Each case must be allowed by itself, so that no operator lets one that is bring in another.
Permission::Verdicts Permission::Judge(std::string_view action, const Target& target) {
  if (caller_.principal() == nullptr) return {};
  if (target.use == nullptr) return JudgeCase(action, target, {});
  const auto& keys = target.use->partition_keys;
  const auto& returns = target.use->return_values;
  Verdicts worst{.own = Verdict::kAllow};
  for (size_t key = 0; key < std::max<size_t>(keys.size(), 1); ++key) {
    for (size_t way = 0; way < std::max<size_t>(returns.size(), 1); ++way) {
      const Verdicts verdicts =
          JudgeCase(action, target,
                    {keys.empty() ? nullptr : &keys[key], returns.empty() ? "" : returns[way]});
      if (verdicts.deny()) return verdicts;
      if (!verdicts.allow()) worst = verdicts;
    }
  }
  return worst;
}

Permission::Verdicts Permission::JudgeCase(std::string_view action, const Target& target,
                                           const Case& one) {
  const auto values = [&](Key key, std::string_view tag) {
    Values found = ValuesOf(key, tag, target, one);
    steps_ -= 10 * std::ssize(found.list);
    return found;
  };
  const Principal& principal = *caller_.principal();
  const policy::Request request{action,           target.resource, principal.name,
                                principal.key_id, values,          steps_};
  Verdicts verdicts{.own = principal.policy.Evaluate(request)};
  const bool repairs =
      action == "dynamodb:DeleteResourcePolicy" || action == "dynamodb:GetResourcePolicy";
  if (target.policy != nullptr && !(principal.root && repairs)) {
    verdicts.resources = target.policy->Evaluate(request);
  }
  return verdicts;
}

Values Permission::ValuesOf(Key key, std::string_view tag, const Target& target,
                            const Case& one) const {
  const Principal& principal = *caller_.principal();
  const Trace* trace = caller_.trace();
  switch (key) {
    case Key::kRole:
      return Only(NameOf(role_));
    case Key::kReturnValues:
      return Only(one.return_values);
    case Key::kReturnConsumedCapacity:
      return trace != nullptr ? Only(trace->capacity_returned) : Values();
    case Key::kEnclosingOperation:
      return Only(enclosing_);
    case Key::kUserName:
      return Only(principal.name);
    case Key::kUserId:
      return Only(principal.key_id);
    case Key::kPrincipalArn:
      return Only(policy::UserArn(principal.name));
    case Key::kSourceIp:
      return trace != nullptr ? Only(trace->origin.ip()) : Values();
    case Key::kSecureTransport:
      return Truth(trace != nullptr && trace->origin.tls);
    case Key::kCurrentTime:
      return Only(
          absl::FormatTime(absl::FromChrono(context_.loop.WallClock()), absl::UTCTimeZone()));
    case Key::kResourceTag:
      return TagOf(target.table, tag);
    default:
      return target.use != nullptr ? ItemValues(key, *target.use, one.partition_key) : Values();
  }
}

absl::Status Permission::Denial(std::string_view action, const Target& target,
                                Verdicts verdicts) const {
  if (trace_ != nullptr) trace_->denied_action = action;
  const Principal& principal = *caller_.principal();
  std::string reason = fmt::format("because no identity-based policy allows the {} action", action);
  if (steps_ < 0) {
    reason = "because the request has too many keys and attributes to check against the policies";
  } else if (verdicts.deny()) {
    reason = verdicts.own == Verdict::kDeny ? "with an explicit deny in an identity-based policy"
                                            : "with an explicit deny in a resource-based policy";
  } else if (!principal.grant.empty()) {
    reason += fmt::format(". The key {} is {}", principal.key_id, principal.grant);
  }
  const std::string& resource = target.resource;
  return absl::PermissionDeniedError(fmt::format(
      "User: {} is not authorized to perform: {} on resource: {} {}",
      policy::UserArn(principal.name), action,
      resource == "*"
          ? resource
          : policy::DynamoDbArn(resource.size() > kMaxResourceShown ? item::Excerpt(resource)
                                                                    : resource),
      reason));
}

}  // namespace roundel::router
