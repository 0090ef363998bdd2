// ReadTableAt, PreviewRewind and ListItemVersions, which read the partitions' histories.
#include <limits>
#include <utility>

#include "base/bytes.h"
#include "base/status.h"
#include "item/codec.h"
#include "router/errors.h"
#include "router/ops/call_partition.h"
#include "router/ops/catalog_change.h"
#include "router/ops/operations.h"
#include "router/ops/recovery/window.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr uint64_t kLastToken = std::numeric_limits<uint64_t>::max();
constexpr uint32_t kMostHistorySegments = 1'000'000;

// Takes a ReadHistory through the partitions that hold some tokens. A position is a token, and then
// ReadHistory.from within its partition.
class HistoryWalk {
 public:
  HistoryWalk(cluster::TablePtr table, wire::ReadHistory read, Token first, std::string position)
      : table_(std::move(table)), read_(std::move(read)), position_(std::move(position)) {
    read_.set_history(table_->history().value);
    if (position_.empty()) AppendFixed64(position_, first.value);
  }

  // Empty at the end.
  const std::string& position() const { return position_; }

  Answer<wire::HistoryPage> NextPage(Context context) {
    if (position_.size() < sizeof(Token))
      co_return Invalid("The position is not one that was given");
    Token token = item::TokenOf(position_);
    wire::Request request;
    *request.mutable_read_history() = read_;
    request.mutable_read_history()->set_from(position_.substr(sizeof(Token)));
    CO_ASSIGN_OR_RETURN(wire::Reply reply, co_await Call(context, token, std::move(request)));
    if (reply.outcome() == wire::NO_SUCH_TABLE) {
      co_return BackupError(BackupFault::kNoRecovery,
                            "The table's history has been dropped: " + table_->entry.name());
    }
    CO_RETURN_IF_ERROR(StatusOf(reply, table_->entry));

    const std::string& next = reply.history_page().next();
    position_.clear();
    if (!next.empty()) {
      // The next key may belong to another partition by the time that it is asked for.
      if (read_.kind() == wire::ReadHistory::ITEMS) token = item::TokenOf(next);
      AppendFixed64(position_, token.value);
      position_ += next;
    } else if (reply.last_token() < read_.last_token()) {
      AppendFixed64(position_, reply.last_token() + 1);
    }
    co_return std::move(*reply.mutable_history_page());
  }

 private:
  cluster::TablePtr table_;
  wire::ReadHistory read_;
  std::string position_;
};

// The partitions keep a little more than the window, so they may still answer for an earlier time.
Task<absl::Status> CheckTime(Context context, cluster::TablePtr table, cluster::Stamp time,
                             bool whole_window) {
  CO_ASSIGN_OR_RETURN(const cluster::Stamp now, co_await AskTime(context, table->id()));
  const cluster::Window window = cluster::WindowOf(table->entry, now);
  const cluster::Stamp earliest =
      whole_window ? window.earliest : table->entry.recovery().horizon();
  if (earliest <= time && time <= window.latest + cluster::kNearFuture) co_return absl::OkStatus();
  co_return BackupError(BackupFault::kOutsideWindow,
                        cluster::OutsideWindowMessage(table->entry, window, time));
}

absl::Status ValidateReadTableAt(const ReadTableAtRequest& request) {
  Constraints constraints;
  constraints.CheckRange("total_segments", request.total_segments(), 0, kMostHistorySegments);
  constraints.CheckRange("segment", request.segment(), 0,
                         std::max(request.total_segments(), 1U) - 1);
  constraints.CheckRange("time_unix_micros", request.time_unix_micros(), 1);
  constraints.CheckRange("since_unix_micros", request.since_unix_micros(), 0,
                         std::max<int64_t>(request.time_unix_micros(), 0));
  return constraints.status();
}

absl::Status AddRows(const cluster::Table& table, const wire::HistoryPage& page,
                     ReadTableAtResponse& response) {
  for (const wire::HistoryPage::Row& row : page.rows()) {
    if (!row.item().empty()) {
      response.items.emplace_back(row.item());
      continue;
    }
    ASSIGN_OR_RETURN(const item::Item key, item::DecodeKey(table.schema, row.key()));
    response.deleted_keys.emplace_back(item::EncodeItem(key));
  }
  return absl::OkStatus();
}

}  // namespace

Answer<ReadTableAtResponse> Run(Context context, ReadTableAtRequest request) {
  CO_RETURN_IF_ERROR(ValidateReadTableAt(request));
  CO_ASSIGN_OR_RETURN(const cluster::TablePtr table,
                      co_await FindTableWithHistory(context, request.table_name()));
  if (request.table_id() != 0 && request.table_id() != table->id().value) {
    co_return BackupError(BackupFault::kNoTable, "Table has been deleted: " + request.table_name());
  }
  if (request.position().empty()) {
    CO_RETURN_IF_ERROR(
        co_await CheckTime(context, table, request.time_unix_micros(), /*whole_window=*/false));
  }

  const uint64_t segments = std::max(request.total_segments(), 1U);
  const uint64_t width = kLastToken / segments;
  const Token first{request.segment() * width};
  wire::ReadHistory read;
  read.set_kind(request.since_unix_micros() != 0 ? wire::ReadHistory::CHANGES
                                                 : wire::ReadHistory::ITEMS);
  read.set_time(request.time_unix_micros());
  read.set_since(request.since_unix_micros());
  read.set_last_token(request.segment() + 1 == segments ? kLastToken : first.value + width - 1);
  HistoryWalk walk(table, std::move(read), first, request.position());

  ReadTableAtResponse response;
  const Instant enough = Briefly(context, context.loop.Now()).deadline;
  do {
    CO_ASSIGN_OR_RETURN(const wire::HistoryPage page, co_await walk.NextPage(context));
    CO_RETURN_IF_ERROR(AddRows(*table, page, response));
  } while (response.items.empty() && response.deleted_keys.empty() && !walk.position().empty() &&
           context.loop.Now() < enough);
  response.next_position = walk.position();
  co_return std::move(response);
}

Answer<PreviewRewindResponse> Run(Context context, PreviewRewindRequest request) {
  CO_ASSIGN_OR_RETURN(const cluster::TablePtr table,
                      co_await FindTableWithHistory(context, request.table_name));
  CO_RETURN_IF_ERROR(co_await CheckTime(context, table, request.time, /*whole_window=*/true));
  wire::ReadHistory read;
  read.set_kind(wire::ReadHistory::PREVIEW);
  read.set_time(request.time);
  CO_ASSIGN_OR_RETURN(*read.mutable_key_prefix(), KeyPrefixOf(*table, request.partition_key));
  const Token first = request.partition_key ? item::TokenOf(read.key_prefix()) : Token{0};
  read.set_last_token(request.partition_key ? first.value : kLastToken);
  HistoryWalk walk(table, std::move(read), first, request.position);

  PreviewRewindResponse response;
  const Instant enough = Briefly(context, context.loop.Now()).deadline;
  do {
    CO_ASSIGN_OR_RETURN(const wire::HistoryPage page, co_await walk.NextPage(context));
    response.set_changed(response.changed() + page.changed());
    response.set_revived(response.revived() + page.revived());
    response.set_deleted(response.deleted() + page.deleted());
    response.set_expired(response.expired() + page.expired());
    response.set_unindexed(response.unindexed() + page.unindexed());
  } while (!walk.position().empty() && context.loop.Now() < enough);
  response.set_next_position(walk.position());
  co_return response;
}

Answer<ListItemVersionsResponse> Run(Context context, ListItemVersionsRequest request) {
  if (request.before < 0) co_return Invalid("before_unix_micros cannot be negative");
  CO_ASSIGN_OR_RETURN(const cluster::TablePtr table,
                      co_await FindTableWithHistory(context, request.table_name));
  CO_RETURN_IF_ERROR(item::ValidateKey(table->schema, request.key));
  wire::ReadHistory read;
  read.set_kind(wire::ReadHistory::VERSIONS);
  read.set_time(request.before != 0 ? request.before : cluster::kEndOfTime);
  read.set_key_prefix(item::EncodeKey(table->schema, request.key));
  const Token token = item::TokenOf(read.key_prefix());
  HistoryWalk walk(table, std::move(read), token, "");
  CO_ASSIGN_OR_RETURN(const wire::HistoryPage page, co_await walk.NextPage(context));

  ListItemVersionsResponse response;
  for (const wire::HistoryPage::Row& row : page.rows()) {
    auto& version = response.versions.emplace_back();
    if (!row.item().empty()) version.item.emplace(row.item());
    response.next_before = version.since = row.stamp();
  }
  co_return std::move(response);
}

}  // namespace roundel::router
