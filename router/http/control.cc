#include "router/http/control.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "base/status.h"
#include "router/dynamodb/reader.h"

namespace roundel::router::http {
namespace {

constexpr size_t kMaxControlBytes = 4 << 10;
constexpr auto kResetMembers = std::to_array<std::string_view>({"key", "all"});
constexpr auto kFaultsMembers =
    std::to_array<std::string_view>({"key", "throttles", "unprocessed", "seed"});

// The body of either route.
struct ControlBody {
  std::optional<KeyClaim> key;
  bool all = false;
  FaultRates faults;
};

// Unlike DynamoDB it refuses other members, since a test would pass for want of a misspelt fault.
absl::StatusOr<ControlBody> ReadControlBody(std::string_view text,
                                            std::span<const std::string_view> members) {
  if (text.size() > kMaxControlBytes) return Invalid("The body exceeds {} bytes", kMaxControlBytes);
  dynamodb::Reader reader(text.empty() ? "{}" : text);
  const dynamodb::Field& input = reader.root();
  for (const auto& [name, value] : input.Entries("java.lang.Object")) {
    if (std::ranges::count(members, name) > 0) continue;
    return Invalid("The body may have only these members: {}", fmt::join(members, ", "));
  }
  ControlBody body{
      .all = input["all"].Boolean().value_or(false),
      .faults = {.throttles = input["throttles"].Double().value_or(0),
                 .unprocessed = input["unprocessed"].Double().value_or(0),
                 .seed = static_cast<uint64_t>(input["seed"].Range(0).Integer().value_or(0))}};
  if (const auto key = input["key"].String()) {
    if (key->find_first_of("/, ") != std::string_view::npos) return Invalid("{}", kIsolatedKeyRule);
    body.key = ClaimOf(*key);
  }
  RETURN_IF_ERROR(reader.status());
  for (const double share : {body.faults.throttles, body.faults.unprocessed}) {
    if (share < 0 || share > 1) return Invalid("A share of faults must be from 0 to 1");
  }
  return body;
}

Task<absl::Status> ResetTables(Router& router, std::string_view text) {
  CO_ASSIGN_OR_RETURN(const ControlBody body, ReadControlBody(text, kResetMembers));
  Sandboxes& sandboxes = *router.sandboxes();
  if (body.key && body.all) co_return Invalid("Give either key or all");
  // To guess would either leave the caller's tables as they are, or take those of other workers.
  if (sandboxes.isolates() && !body.key && !body.all) {
    co_return absl::InvalidArgumentError(
        R"(With --isolate, say whose tables to reset: send {"key": "ID"} or {"all": true})");
  }
  const Instant deadline = router.loop().Now() + kDefaultTimeout;
  std::vector<Answer<cluster::CatalogPtr>> restarts;
  for (const Sandbox* sandbox : sandboxes.Reset(body.key)) {
    restarts.push_back(router.ProxyOf(sandbox).ConfirmedCatalog(deadline));
  }
  const auto catalogs = co_await WhenAll(std::move(restarts));
  for (const auto& catalog : catalogs) CO_RETURN_IF_ERROR(catalog.status());
  co_return absl::OkStatus();
}

absl::Status SetFaults(Sandboxes& sandboxes, std::string_view text) {
  ASSIGN_OR_RETURN(const ControlBody body, ReadControlBody(text, kFaultsMembers));
  if (sandboxes.isolates() && !body.key) {
    return absl::InvalidArgumentError(
        R"(With --isolate, say whose faults to set: add "key": "ID")");
  }
  ASSIGN_OR_RETURN(Sandbox* const sandbox, sandboxes.Of(body.key.value_or(KeyClaim())));
  sandbox->faults.Restart(body.faults);
  return absl::OkStatus();
}

}  // namespace

Task<dynamodb::Response> Control(Router& router, Caller caller, std::string_view target,
                                 std::string_view body) {
  Sandboxes* const sandboxes = router.sandboxes();
  if (sandboxes == nullptr || !sandboxes->can_reset()) {
    co_return dynamodb::ErrorResponse(404, "UnknownOperationException",
                                      "Only `roundel dev --in-memory` has routes under /_roundel/");
  }
  const std::string_view route = target.substr(kControlPrefix.size());
  if (route != "reset" && route != "faults") {
    co_return dynamodb::ErrorResponse(
        404, "UnknownOperationException",
        "The routes are /_roundel/reset and /_roundel/faults, which take JSON and no query");
  }
  const Context context{
      .loop = router.loop(), .proxy = router.proxy(), .caller = std::move(caller)};
  absl::Status status = Permission(context, kControlOperation.action, Role::kAdmin).AllTables();
  if (status.ok() && route == "faults") status = SetFaults(*sandboxes, body);
  if (status.ok() && route == "reset") status = co_await ResetTables(router, body);
  if (!status.ok()) co_return dynamodb::ErrorResponse(status);
  co_return dynamodb::Response{.body = "{}"};
}

}  // namespace roundel::router::http
