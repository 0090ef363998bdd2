#include <utility>

#include "base/status.h"
#include "router/ops/catalog_change.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr size_t kMaxKeyNameBytes = 255;

absl::Status ValidateKeySchema(const item::KeySchema& schema) {
  Constraints constraints;
  constraints.CheckLength("keySchema.1.member.attributeName", schema.partition.name, 1,
                          kMaxKeyNameBytes);
  if (schema.sort) {
    constraints.CheckLength("keySchema.2.member.attributeName", schema.sort->name, 1,
                            kMaxKeyNameBytes);
  }
  RETURN_IF_ERROR(constraints.status());
  if (schema.sort && schema.sort->name == schema.partition.name) {
    return Invalid(
        "Both the Hash Key and the Range Key element in the KeySchema have the same name");
  }
  return absl::OkStatus();
}

void SetKeyAttribute(const item::KeyAttribute& attribute, wire::KeyAttribute& out) {
  out.set_name(attribute.name);
  switch (attribute.type) {
    case item::Type::kNumber:
      out.set_type(wire::KeyAttribute::NUMBER);
      break;
    case item::Type::kBinary:
      out.set_type(wire::KeyAttribute::BINARY);
      break;
    default:
      out.set_type(wire::KeyAttribute::STRING);
  }
}

}  // namespace

Answer<TableDescription> Run(Context context, CreateTableRequest request) {
  const item::KeySchema& schema = request.key_schema;
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name));
  CO_RETURN_IF_ERROR(ValidateKeySchema(schema));

  wire::CatalogChange change;
  wire::Table& table = *change.mutable_create_table();
  table.set_name(request.table_name);
  SetKeyAttribute(schema.partition, *table.mutable_partition_key());
  if (schema.sort) SetKeyAttribute(*schema.sort, *table.mutable_sort_key());
  CO_ASSIGN_OR_RETURN(*table.mutable_throughput(), ValidThroughput(request.throughput));

  CO_ASSIGN_OR_RETURN(
      const wire::Table created,
      co_await ChangeTable(context, request.table_name, std::move(change), request.request_id));
  co_return DescriptionOf(created);
}

}  // namespace roundel::router
