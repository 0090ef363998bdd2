#include <limits>
#include <utility>

#include "base/bytes.h"
#include "base/status.h"
#include "router/ops/backup_entry.h"
#include "router/ops/table.h"

namespace roundel::router {
namespace {

// A position is the least key that is still to be read.
std::string PositionAfter(const wire::Page& page, const wire::Partition& partition) {
  if (!page.last_key().empty()) return page.last_key() + '\0';
  std::string position;
  if (partition.last_token() != std::numeric_limits<uint64_t>::max()) {
    AppendFixed64(position, partition.last_token() + 1);
  }
  return position;
}

}  // namespace

absl::Status Authorize(const Caller& caller, const ReadBackupRequest& request) {
  return caller.Require(Role::kReadOnly, TableOfBackup(request.backup_id));
}

Answer<ReadBackupResponse> Run(Context context, ReadBackupRequest request) {
  if (request.position.empty()) AppendFixed64(request.position, 0);
  if (request.position.size() < sizeof(Token)) {
    co_return Invalid("The position is not one that ReadBackup gave");
  }
  CO_ASSIGN_OR_RETURN(const cluster::TablePtr backup,
                      co_await FindBackup(context, request.backup_id));
  if (!backup->entry.backup().available()) {
    co_return BackupError(BackupFault::kBackupInUse,
                          fmt::format("Backup is being created: {}", request.backup_id));
  }

  const Token token = item::TokenOf(request.position);
  wire::Request read;
  read.mutable_read_range()->set_table(backup->id().value);
  read.mutable_read_range()->set_lower(std::move(request.position));
  CO_ASSIGN_OR_RETURN(const wire::Reply reply, co_await Call(context, token, std::move(read)));
  if (reply.outcome() == wire::NO_SUCH_TABLE) co_return BackupNotFound(request.backup_id);
  CO_RETURN_IF_ERROR(StatusOf(reply, backup->entry));

  ReadBackupResponse response;
  for (const std::string& bytes : reply.page().items()) response.items.emplace_back(bytes);
  response.next_position = PositionAfter(reply.page(), context.proxy.catalog()->PartitionOf(token));
  co_return std::move(response);
}

}  // namespace roundel::router
