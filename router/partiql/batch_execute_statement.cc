#include <xxhash.h>

#include <set>
#include <utility>
#include <vector>

#include "router/errors.h"
#include "router/ops/items/batch.h"
#include "router/ops/items/read.h"
#include "router/ops/validate.h"
#include "router/partiql/permit.h"
#include "router/partiql/requests.h"
#include "router/partiql/single_item.h"

namespace roundel::router {
namespace {

// A table, and an encoded key in it.
using ItemAddress = std::pair<TableId, std::string>;

// One statement on its way through a batch. Its request must outlive it.
class BatchMember {
 public:
  explicit BatchMember(const StatementRequest& request)
      : request_(request), statement_(partiql::PrepareAlone(request)) {
    result_.status = statement_.status();
  }

  bool reads() const { return statement_.ok() && statement_->command == partiql::Command::kSelect; }
  bool writes() const { return statement_.ok() && !reads(); }

  Task<absl::Status> Permit(const Context& context) const {
    return statement_.ok() ? partiql::Permit(context, *statement_, request_)
                           : Finished(absl::OkStatus());
  }

  // Nothing if the statement is refused.
  Task<std::optional<ItemAddress>> Locate(Context context) {
    if (!statement_.ok()) co_return std::nullopt;
    const auto attempt = [this](const cluster::Catalog& catalog) -> Answer<ItemAddress> {
      CO_ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, statement_->table_name));
      CO_ASSIGN_OR_RETURN(std::string key, KeyIn(table));
      co_return ItemAddress(table.id(), std::move(key));
    };
    absl::StatusOr<ItemAddress> address = co_await WithCatalog(context, attempt);
    result_.status = address.status();
    if (!address.ok()) co_return std::nullopt;
    co_return *std::move(address);
  }

  // Gives the cost, if there is one.
  Task<std::optional<ConsumedCapacity>> Execute(Context context, const std::string& batch_id) {
    if (!result_.status.ok()) co_return std::nullopt;
    result_.table_name = statement_->table_name;
    const auto attempt = [&](const cluster::Catalog& catalog) -> Answer<ConsumedCapacity> {
      CO_ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, statement_->table_name));
      if (reads()) co_return co_await Read(context, table);
      co_return co_await Write(context, table, batch_id);
    };
    absl::StatusOr<ConsumedCapacity> cost = co_await WithCatalog(context, attempt);
    result_.status = cost.status();
    if (!cost.ok()) co_return DescribeError(cost.status()).consumed;
    co_return *std::move(cost);
  }

  StatementResult& result() { return result_; }

 private:
  absl::StatusOr<std::string> KeyIn(const Table& table) const {
    if (writes()) {
      ASSIGN_OR_RETURN(const TransactWrite write, partiql::WriteOf(*statement_, table, request_));
      return item::EncodeKey(table.schema, write.item);
    }
    ASSIGN_OR_RETURN(const item::Item key,
                     partiql::KeyToGet(*statement_, table, "BatchExecuteStatement"));
    return item::EncodeKey(table.schema, key);
  }

  Answer<ConsumedCapacity> Read(Context context, const Table& table) {
    CO_ASSIGN_OR_RETURN(std::string key, KeyIn(table));
    const ReadOptions options{.consistent = request_.consistent_read};
    CO_ASSIGN_OR_RETURN(GetItemResponse found,
                        co_await ReadItem(context, table, std::move(key), options));
    if (found.item) result_.item = partiql::RowOf(statement_->columns, *std::move(found.item));
    co_return std::move(found.consumed);
  }

  Answer<ConsumedCapacity> Write(Context context, const Table& table, const std::string& batch_id) {
    std::string id = IdWithin(batch_id);
    CO_ASSIGN_OR_RETURN(
        WriteResponse written,
        co_await partiql::RunWrite(context, table, *statement_, request_, std::move(id)));
    result_.item = std::move(written.attributes);
    co_return std::move(written.consumed);
  }

  // It depends on the statement and not on its place, so it holds when part of a batch is resent.
  std::string IdWithin(const std::string& batch_id) const {
    if (batch_id.empty()) return "";
    const uint64_t seed = partiql::FingerprintOf(request_.text, request_.parameters, 0);
    const XXH128_hash_t id = XXH3_128bits_withSeed(batch_id.data(), batch_id.size(), seed);
    return fmt::format("{:016x}{:016x}", id.high64, id.low64);
  }

  const StatementRequest& request_;
  absl::StatusOr<partiql::Statement> statement_;
  StatementResult result_;
};

absl::StatusOr<std::vector<BatchMember>> PrepareBatch(const BatchExecuteStatementRequest& request) {
  if (request.statements.empty() || request.statements.size() > kMaxBatchStatements) {
    return Invalid("A batch must have from 1 to {} statements, not {}", kMaxBatchStatements,
                   request.statements.size());
  }
  RETURN_IF_ERROR(ValidateRequestId(request.request_id));
  std::vector<BatchMember> members(request.statements.begin(), request.statements.end());
  if (std::ranges::any_of(members, &BatchMember::reads) &&
      std::ranges::any_of(members, &BatchMember::writes)) {
    return Invalid("Read and write requests together in the same batch is not supported.");
  }
  return members;
}

Task<absl::Status> LocateAll(Context context, std::vector<BatchMember>& members) {
  std::vector<Task<std::optional<ItemAddress>>> searches;
  searches.reserve(members.size());
  for (BatchMember& member : members) searches.push_back(member.Locate(context));
  const auto addresses = co_await WhenAll(std::move(searches));
  std::set<ItemAddress> seen;
  for (const std::optional<ItemAddress>& address : addresses) {
    if (address && !seen.insert(*address).second) {
      co_return Invalid("Provided list of item keys contains duplicates");
    }
  }
  co_return absl::OkStatus();
}

}  // namespace

Answer<BatchExecuteStatementResponse> Run(Context context, BatchExecuteStatementRequest request) {
  CO_ASSIGN_OR_RETURN(std::vector<BatchMember> members, PrepareBatch(request));
  for (const BatchMember& member : members) CO_RETURN_IF_ERROR(co_await member.Permit(context));
  CO_RETURN_IF_ERROR(co_await LocateAll(context, members));
  std::vector<Task<std::optional<ConsumedCapacity>>> runs;
  runs.reserve(members.size());
  for (BatchMember& member : members) runs.push_back(member.Execute(context, request.request_id));
  const auto costs = co_await WhenAll(std::move(runs));

  BatchExecuteStatementResponse response;
  for (const std::optional<ConsumedCapacity>& cost : costs) {
    if (cost) AddCost(*cost, response.consumed);
  }
  AnswerText text;
  for (BatchMember& member : members) {
    if (StatementResult& result = member.result();
        member.reads() && result.item && !text.Takes(*result.item)) {
      result = {RouterOverloaded(), std::move(result.table_name)};
    }
    // A client repeats a failed batch under the same id, but a failed statement under a new one.
    const absl::Status& status = member.result().status;
    if (member.writes() && !status.ok() && DescribeError(status).outcome_unknown) co_return status;
    response.results.push_back(std::move(member.result()));
  }
  co_return response;
}

}  // namespace roundel::router
