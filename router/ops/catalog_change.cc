#include "router/ops/catalog_change.h"

#include <utility>

#include "router/errors.h"
#include "router/ops/table.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr uint64_t kMaxUnitsPerSecond = 1'000'000'000'000;

}  // namespace

absl::StatusOr<wire::Throughput> ValidThroughput(const Throughput& throughput) {
  if (throughput.read_units > kMaxUnitsPerSecond) {
    return Invalid("Given value {} for ReadCapacityUnits is out of bounds", throughput.read_units);
  }
  if (throughput.write_units > kMaxUnitsPerSecond) {
    return Invalid("Given value {} for WriteCapacityUnits is out of bounds",
                   throughput.write_units);
  }
  if (throughput.provisioned) {
    Constraints constraints;
    constraints.CheckRange("provisionedThroughput.writeCapacityUnits", throughput.write_units, 1);
    constraints.CheckRange("provisionedThroughput.readCapacityUnits", throughput.read_units, 1);
    RETURN_IF_ERROR(constraints.status());
  }
  wire::Throughput valid;
  valid.set_provisioned(throughput.provisioned);
  valid.set_read_units(throughput.read_units);
  valid.set_write_units(throughput.write_units);
  return valid;
}

Answer<wire::Table> ChangeTable(Context context, std::string name, wire::CatalogChange change,
                                std::string request_id) {
  CO_RETURN_IF_ERROR(ValidateRequestId(request_id));
  wire::Request request;
  request.set_request_id(std::move(request_id));
  *request.mutable_catalog_change() = std::move(change);
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await context.client.CallCatalog(std::move(request), context.deadline));
  if (reply.outcome() == wire::NO_SUCH_TABLE) co_return TableNotFound(name);
  if (reply.outcome() == wire::TABLE_EXISTS) co_return TableExists(name);
  CO_RETURN_IF_ERROR(StatusOf(reply, reply.table()));
  co_return reply.table();
}

TableDescription DescriptionOf(const wire::Table& table) {
  const wire::Throughput& throughput = table.throughput();
  return {.name = table.name(),
          .id = TableId{table.id()},
          .deleting = table.deleting(),
          .created = WallTime(std::chrono::milliseconds(table.created_unix_millis())),
          .key_schema = SchemaOf(table),
          .throughput = {.provisioned = throughput.provisioned(),
                         .read_units = throughput.read_units(),
                         .write_units = throughput.write_units()}};
}

}  // namespace roundel::router
