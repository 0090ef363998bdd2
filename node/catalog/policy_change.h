// Changes to the policies of tables and streams. The router has checked the documents.
#pragma once

#include <optional>

#include "node/catalog/records.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// Yields the refusal, if there is one.
std::optional<wire::Reply> AlterPolicy(const wire::CatalogChange::AlterTable& change,
                                       wire::Table& table, const CatalogEdit& edit);

}  // namespace roundel::node
