// Application Auto Scaling's operations, as far as they concern DynamoDB. Each is carried out by
// UpdateAutoScaling or by ListAutoScaling.
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "item/messages.h"
#include "router/dynamodb/errors.h"
#include "router/dynamodb/operations.h"
#include "router/dynamodb/table_json.h"
#include "router/ops/tables/scaling.h"
#include "router/ops/validate.h"

namespace roundel::router::dynamodb {
namespace {

constexpr int64_t kMaxScalingResults = 50;
constexpr size_t kMaxScalingNames = 50;
constexpr std::string_view kTargetInArn = ":scalable-target/";

// A table or a global index, which this API names "table/TABLE" or "table/TABLE/index/INDEX".
struct ScaledResource {
  std::string id() const { return "table/" + table + (index.empty() ? "" : "/index/" + index); }

  std::string table;
  std::string index;
};

struct ScalingDimension {
  bool operator==(const ScalingDimension&) const = default;

  bool of_index = false;
  v1::CapacityKind kind = v1::CAPACITY_KIND_READ;
};

constexpr auto kScalingDimensions = std::to_array<Choice<ScalingDimension>>({
    {"dynamodb:table:ReadCapacityUnits", {false, v1::CAPACITY_KIND_READ}},
    {"dynamodb:table:WriteCapacityUnits", {false, v1::CAPACITY_KIND_WRITE}},
    {"dynamodb:index:ReadCapacityUnits", {true, v1::CAPACITY_KIND_READ}},
    {"dynamodb:index:WriteCapacityUnits", {true, v1::CAPACITY_KIND_WRITE}},
});

std::string_view UtilizationMetricOf(v1::CapacityKind kind) {
  return kind == v1::CAPACITY_KIND_READ ? "DynamoDBReadCapacityUtilization"
                                        : "DynamoDBWriteCapacityUtilization";
}

// One rate of a resource: what this API calls a scalable target.
struct ScaledRate {
  ScalingDimension dimension() const { return {!resource.index.empty(), kind}; }
  std::string_view flow() const { return kind == v1::CAPACITY_KIND_READ ? "read" : "write"; }
  std::string path() const { return fmt::format("{}/{}", resource.id(), flow()); }
  // AWS has a random id in each of these two, where Roundel has the path.
  std::string Arn() const {
    return fmt::format("arn:aws:application-autoscaling:{}:{}{}{}", kRegion, kAccount, kTargetInArn,
                       path());
  }
  std::string PolicyArn(std::string_view name) const {
    return fmt::format(
        "arn:aws:autoscaling:{}:{}:scalingPolicy:{}:resource/dynamodb/{}:policyName/{}", kRegion,
        kAccount, flow(), resource.id(), name);
  }

  ScaledResource resource;
  v1::CapacityKind kind = v1::CAPACITY_KIND_READ;
};

// Reading requests.

std::optional<ScaledResource> ParseResourceId(std::string_view id) {
  const std::vector<std::string> parts =
      absl::StrSplit(absl::string_view(id.data(), id.size()), absl::MaxSplits('/', 3));
  const bool of_index = parts.size() == 4 && parts[2] == "index";
  if ((parts.size() != 2 && !of_index) || parts[0] != "table") return std::nullopt;
  if (!ValidateTableName(parts[1]).ok() || !ValidateTableName(parts.back()).ok())
    return std::nullopt;
  return ScaledResource{parts[1], of_index ? parts[3] : ""};
}

ScaledResource ReadResourceId(const Field& field) {
  const std::optional<std::string_view> id = field.String();
  const std::optional<ScaledResource> resource = id ? ParseResourceId(*id) : ScaledResource();
  if (!resource) {
    field.Refuse(Invalid("A ResourceId is table/TABLE or table/TABLE/index/INDEX, and not {}",
                         item::Excerpt(*id)));
  }
  return resource.value_or(ScaledResource());
}

// Says whether it is DynamoDB's. If not, the rest of the request means nothing here.
bool ReadServiceNamespace(const Field& input) {
  const std::string_view name = input["ServiceNamespace"].Required().String().value_or("dynamodb");
  if (name == "dynamodb") return true;
  input.Refuse(NotSupported("The service namespace " + item::Excerpt(name)));
  return false;
}

ScaledRate ReadScaledRate(const Field& input) {
  if (!ReadServiceNamespace(input)) return {};
  ScaledRate rate{ReadResourceId(input["ResourceId"].Required())};
  const ScalingDimension dimension =
      input["ScalableDimension"].Required().Enum(kScalingDimensions).value_or(ScalingDimension());
  rate.kind = dimension.kind;
  if (rate.dimension() != dimension) {
    input.Refuse(
        Invalid("The ScalableDimension must be of an index if the ResourceId is, and else "
                "of a table"));
  }
  return rate;
}

ScaledRate ReadTargetArn(const Field& input) {
  const std::string_view arn = input["ResourceARN"].Required().String().value_or("");
  const size_t start = arn.find(kTargetInArn);
  if (arn.starts_with("arn:") && start != std::string_view::npos) {
    const std::string_view path = arn.substr(start + kTargetInArn.size());
    const std::optional<ScaledResource> resource = ParseResourceId(path.substr(0, path.rfind('/')));
    for (const v1::CapacityKind kind : {v1::CAPACITY_KIND_READ, v1::CAPACITY_KIND_WRITE}) {
      if (resource && ScaledRate{*resource, kind}.path() == path) return {*resource, kind};
    }
  }
  input.Refuse(Invalid("{} is not the ARN of a scalable target", item::Excerpt(arn)));
  return {};
}

void ReadScalingTags(const Field& tags, v1::ScalingChange& change) {
  for (const auto& [key, value] : tags.Entries("java.lang.String")) {
    v1::ScalingTag& tag = *change.add_add_tags();
    tag.set_key(std::string(key));
    tag.set_value(value.OwnedString().value_or(""));
  }
}

void ReadTargetTracking(const Field& tracking, v1::CapacityKind kind, v1::ScalingPolicy& policy) {
  const auto cooldown = [&](std::string_view name) {
    return static_cast<uint32_t>(tracking[name].Range(0, INT32_MAX).Integer().value_or(0));
  };
  policy.set_target_percent(tracking["TargetValue"].Required().Double().value_or(0));
  policy.set_scale_in_cooldown_seconds(cooldown("ScaleInCooldown"));
  policy.set_scale_out_cooldown_seconds(cooldown("ScaleOutCooldown"));
  policy.set_disable_scale_in(tracking["DisableScaleIn"].Boolean().value_or(false));
  tracking["CustomizedMetricSpecification"].Unsupported();
  const Field metric = tracking["PredefinedMetricSpecification"];
  if (!metric["ResourceLabel"].String().value_or("").empty()) metric["ResourceLabel"].Unsupported();
  if (metric["PredefinedMetricType"].String() != UtilizationMetricOf(kind)) {
    tracking.Refuse(Invalid("The PredefinedMetricType for this ScalableDimension must be {}",
                            UtilizationMetricOf(kind)));
  }
}

// Changing a target.

// Each operation has its own error for a table, an index, a target or a policy that is not there.
using NotFoundAs = absl::Status (*)(std::string_view message);

absl::Status AsInvalid(std::string_view message) { return Invalid("{}", message); }
absl::Status AsResourceNotFound(std::string_view message) {
  return absl::NotFoundError(std::string(message));
}

// `answer` is the body of a success.
Work ChangeScaling(Call call, ScaledRate rate, v1::ScalingChange change, NotFoundAs not_found,
                   Writer answer = {}) {
  change.set_index_name(rate.resource.index);
  change.set_kind(rate.kind);
  v1::UpdateAutoScalingRequest request;
  request.set_table_name(rate.resource.table);
  request.set_request_id(std::string(call.request_id));
  *request.add_changes() = std::move(change);
  const auto response = co_await call.Send(std::move(request));
  if (absl::IsNotFound(response.status())) co_return not_found(MessageOf(response.status()));
  CO_RETURN_IF_ERROR(response.status());
  co_return std::move(answer).Finish();
}

// Describing targets.

struct ScalingQuery {
  // By their ids. If there are none, it is about all.
  std::map<std::string, ScaledResource> resources;
  std::optional<ScalingDimension> dimension;
  // The key of the last entry of the page before.
  std::string after;
  int64_t limit = kMaxScalingResults;
};

struct FoundTarget {
  ScaledRate rate;
  v1::ScalingTarget target;
};

ScalingQuery ReadScalingQuery(const Field& input, const std::vector<Field>& resource_ids) {
  ScalingQuery query;
  if (!ReadServiceNamespace(input)) return query;
  for (const Field& id : resource_ids) {
    if (!id) continue;
    const ScaledResource resource = ReadResourceId(id);
    query.resources[resource.id()] = resource;
  }
  query.dimension = input["ScalableDimension"].Enum(kScalingDimensions);
  query.after = input["NextToken"].OwnedString().value_or("");
  query.limit = input["MaxResults"].Range(1, kMaxScalingResults).Integer().value_or(query.limit);
  return query;
}

void KeepMatches(const ScalingQuery& query, const v1::ListAutoScalingResponse& page,
                 std::vector<FoundTarget>& found) {
  for (const v1::ListAutoScalingResponse::Table& table : page.tables()) {
    for (const v1::ScalingTarget& target : table.targets()) {
      const ScaledRate rate{{table.table_name(), target.index_name()}, target.kind()};
      if (!query.resources.empty() && !query.resources.contains(rate.resource.id())) continue;
      if (!query.dimension || query.dimension == rate.dimension()) found.push_back({rate, target});
    }
  }
}

// All that match, whichever page they are on. The catalog's size bounds them.
Answer<std::vector<FoundTarget>> FindTargets(Call call, const ScalingQuery& query) {
  std::set<std::string> tables;
  for (const auto& [id, resource] : query.resources) tables.insert(resource.table);
  if (tables.empty()) tables.emplace();
  std::vector<FoundTarget> found;
  for (const std::string& table : tables) {
    v1::ListAutoScalingRequest request;
    request.set_table_name(table);
    do {
      const auto page = co_await call.Send(request);
      if (absl::IsNotFound(page.status())) break;
      CO_RETURN_IF_ERROR(page.status());
      KeepMatches(query, *page, found);
      request.set_exclusive_start_table_name(page->last_evaluated_table_name());
    } while (!request.exclusive_start_table_name().empty());
  }
  co_return found;
}

// The entries of a listing, by keys that give their order. Each is a target and a part of it.
using ScalingEntries = std::map<std::string, std::pair<const FoundTarget*, int>>;

using AddEntries = std::function<void(const FoundTarget& found, ScalingEntries& entries)>;
// Writes what an entry has besides the names of its target.
using WriteEntry = void (*)(Writer& out, const FoundTarget& found, int part);

Work DescribeScalingPage(Call call, ScalingQuery query, std::string_view member, AddEntries add,
                         WriteEntry write) {
  CO_ASSIGN_OR_RETURN(const std::vector<FoundTarget> targets, co_await FindTargets(call, query));
  ScalingEntries entries;
  for (const FoundTarget& found : targets) add(found, entries);

  Writer out;
  out.Key(member).BeginArray();
  auto next = entries.upper_bound(query.after);
  for (int64_t count = 0; count < query.limit && next != entries.end(); ++count, ++next) {
    const FoundTarget* found = next->second.first;
    const auto* dimension = std::ranges::find(kScalingDimensions, found->rate.dimension(),
                                              &Choice<ScalingDimension>::value);
    out.BeginObject().Key("ServiceNamespace").String("dynamodb");
    out.Key("ResourceId").String(found->rate.resource.id());
    out.Key("ScalableDimension").String(dimension->name);
    write(out, *found, next->second.second);
    out.EndObject();
  }
  out.EndArray();
  if (next != entries.end()) out.Key("NextToken").String(std::prev(next)->first);
  co_return std::move(out).Finish();
}

void WriteScalableTarget(Writer& out, const FoundTarget& found, int /*part*/) {
  const v1::ScalingTarget& target = found.target;
  const std::string aws_role = fmt::format(
      "arn:aws:iam::{}:role/aws-service-role/dynamodb.application-autoscaling.amazonaws.com/"
      "AWSServiceRoleForApplicationAutoScaling_DynamoDBTable",
      kAccount);
  out.Key("ScalableTargetARN").String(found.rate.Arn());
  out.Key("MinCapacity").Count(target.min_units()).Key("MaxCapacity").Count(target.max_units());
  out.Key("RoleARN").String(target.role_arn().empty() ? aws_role : target.role_arn());
  out.Key("CreationTime").Time(target.created_unix_millis());
  out.Key("SuspendedState").BeginObject();
  out.Key("DynamicScalingInSuspended").Boolean(target.scale_in_suspended());
  out.Key("DynamicScalingOutSuspended").Boolean(target.scale_out_suspended());
  out.Key("ScheduledScalingSuspended").Boolean(target.schedule_suspended()).EndObject();
}

void WriteScalingPolicy(Writer& out, const FoundTarget& found, int /*part*/) {
  const v1::ScalingPolicy& policy = found.target.policy();
  out.Key("PolicyName").String(policy.name());
  out.Key("PolicyARN").String(found.rate.PolicyArn(policy.name()));
  out.Key("PolicyType").String("TargetTrackingScaling");
  out.Key("CreationTime").Time(policy.created_unix_millis());
  out.Key("Alarms").BeginArray().EndArray();
  out.Key("TargetTrackingScalingPolicyConfiguration").BeginObject();
  out.Key("TargetValue").Double(policy.target_percent());
  out.Key("PredefinedMetricSpecification").BeginObject();
  out.Key("PredefinedMetricType").String(UtilizationMetricOf(found.rate.kind)).EndObject();
  out.Key("ScaleInCooldown").Count(policy.scale_in_cooldown_seconds());
  out.Key("ScaleOutCooldown").Count(policy.scale_out_cooldown_seconds());
  out.Key("DisableScaleIn").Boolean(policy.disable_scale_in()).EndObject();
}

void WriteScalingActivity(Writer& out, const FoundTarget& found, int part) {
  const v1::ScalingActivity& activity = found.target.activities(part);
  out.Key("ActivityId").String(fmt::format("{}/{}", found.rate.path(), activity.unix_millis()));
  out.Key("Description");
  out.String(
      fmt::format("Setting {} capacity units to {}.", found.rate.flow(), activity.to_units()));
  out.Key("Cause");
  out.String(fmt::format("The rate was {}, and the demand was {:.1f} units a second.",
                         activity.from_units(), activity.demand()));
  out.Key("StartTime").Time(activity.unix_millis()).Key("EndTime").Time(activity.unix_millis());
  out.Key("StatusCode").String("Successful");
}

Work ListScalingTags(Call call, ScaledRate rate) {
  ScalingQuery query{.dimension = rate.dimension()};
  query.resources[rate.resource.id()] = rate.resource;
  CO_ASSIGN_OR_RETURN(const std::vector<FoundTarget> found, co_await FindTargets(call, query));
  if (found.empty()) co_return absl::NotFoundError("There is no scalable target " + rate.Arn());
  Writer out;
  out.Key("Tags").BeginObject();
  for (const v1::ScalingTag& tag : found.front().target.tags()) {
    out.Key(tag.key()).String(tag.value());
  }
  out.EndObject();
  co_return std::move(out).Finish();
}

}  // namespace

Work RegisterScalableTarget(const Field& input, Call call) {
  ScaledRate rate = ReadScaledRate(input);
  v1::ScalingChange change;
  if (const auto units = input["MinCapacity"].Range(1, kMaxScaledUnits).Integer()) {
    change.set_min_units(*units);
  }
  if (const auto units = input["MaxCapacity"].Range(1, kMaxScaledUnits).Integer()) {
    change.set_max_units(*units);
  }
  if (const auto role = input["RoleARN"].OwnedString()) change.set_role_arn(*role);
  const Field suspended = input["SuspendedState"];
  if (const auto on = suspended["DynamicScalingInSuspended"].Boolean()) {
    change.set_scale_in_suspended(*on);
  }
  if (const auto on = suspended["DynamicScalingOutSuspended"].Boolean()) {
    change.set_scale_out_suspended(*on);
  }
  if (const auto on = suspended["ScheduledScalingSuspended"].Boolean()) {
    change.set_schedule_suspended(*on);
  }
  ReadScalingTags(input["Tags"], change);
  Writer answer;
  answer.Key("ScalableTargetARN").String(rate.Arn());
  return ChangeScaling(call, std::move(rate), std::move(change), AsInvalid, std::move(answer));
}

Work DeregisterScalableTarget(const Field& input, Call call) {
  v1::ScalingChange change;
  change.set_remove(true);
  return ChangeScaling(call, ReadScaledRate(input), std::move(change), ObjectNotFound);
}

Work PutScalingPolicy(const Field& input, Call call) {
  ScaledRate rate = ReadScaledRate(input);
  v1::ScalingChange change;
  v1::ScalingPolicy& policy = *change.mutable_policy();
  policy.set_name(input["PolicyName"].Required().OwnedString().value_or(""));
  const std::string_view type = input["PolicyType"].String().value_or("TargetTrackingScaling");
  if (type != "TargetTrackingScaling") {
    input.Refuse(NotSupported("The policy type " + item::Excerpt(type)));
  } else if (!input.IsRefused()) {
    ReadTargetTracking(input["TargetTrackingScalingPolicyConfiguration"].Required(), rate.kind,
                       policy);
  }
  input["StepScalingPolicyConfiguration"].Unsupported();
  input["PredictiveScalingPolicyConfiguration"].Unsupported();
  Writer answer;
  answer.Key("PolicyARN").String(rate.PolicyArn(policy.name()));
  answer.Key("Alarms").BeginArray().EndArray();
  return ChangeScaling(call, std::move(rate), std::move(change), ObjectNotFound, std::move(answer));
}

Work DeleteScalingPolicy(const Field& input, Call call) {
  v1::ScalingChange change;
  change.set_remove_policy(input["PolicyName"].Required().Length(1).OwnedString().value_or(""));
  return ChangeScaling(call, ReadScaledRate(input), std::move(change), ObjectNotFound);
}

Work TagScalableTarget(const Field& input, Call call) {
  v1::ScalingChange change;
  ReadScalingTags(input["Tags"].Required(), change);
  return ChangeScaling(call, ReadTargetArn(input), std::move(change), AsResourceNotFound);
}

Work UntagScalableTarget(const Field& input, Call call) {
  v1::ScalingChange change;
  for (const Field& key : input["TagKeys"].Required().List()) {
    change.add_remove_tags(key.OwnedString().value_or(""));
  }
  return ChangeScaling(call, ReadTargetArn(input), std::move(change), AsResourceNotFound);
}

Work ListTagsOfScalableTarget(const Field& input, Call call) {
  return ListScalingTags(call, ReadTargetArn(input));
}

Work DescribeScalableTargets(const Field& input, Call call) {
  const auto add = [](const FoundTarget& found, ScalingEntries& entries) {
    entries[found.rate.path()] = {&found, 0};
  };
  const std::vector<Field> ids = input["ResourceIds"].Length(0, kMaxScalingNames).List();
  return DescribeScalingPage(call, ReadScalingQuery(input, ids), "ScalableTargets", add,
                             WriteScalableTarget);
}

Work DescribeScalingPolicies(const Field& input, Call call) {
  std::set<std::string> names;
  for (const Field& name : input["PolicyNames"].Length(0, kMaxScalingNames).List()) {
    names.insert(name.OwnedString().value_or(""));
  }
  auto add = [names = std::move(names)](const FoundTarget& found, ScalingEntries& entries) {
    const bool named = names.empty() || names.contains(found.target.policy().name());
    if (found.target.has_policy() && named) entries[found.rate.path()] = {&found, 0};
  };
  return DescribeScalingPage(call, ReadScalingQuery(input, {input["ResourceId"]}),
                             "ScalingPolicies", std::move(add), WriteScalingPolicy);
}

Work DescribeScalingActivities(const Field& input, Call call) {
  // The latest is first.
  const auto add = [](const FoundTarget& found, ScalingEntries& entries) {
    for (int i = 0; i < found.target.activities_size(); ++i) {
      const auto age = ~static_cast<uint64_t>(found.target.activities(i).unix_millis());
      entries[fmt::format("{:016x}/{}/{:x}", age, found.rate.path(), ~static_cast<uint32_t>(i))] = {
          &found, i};
    }
  };
  return DescribeScalingPage(call, ReadScalingQuery(input, {input["ResourceId"]}),
                             "ScalingActivities", add, WriteScalingActivity);
}

}  // namespace roundel::router::dynamodb
