#pragma once

#include "roundel/wire/catalog.pb.h"
#include "router/dynamodb/reader.h"

namespace roundel::router::dynamodb {

// From the parameters of CreateTable, which are also an import's TableCreationParameters.
wire::Table ReadNewTable(const Field& input);

}  // namespace roundel::router::dynamodb
