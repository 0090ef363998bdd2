// Puts a table's load into words, so that the console and `roundel top` say the same.
#pragma once

#include "roundel/v1/load.pb.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::router {

// Fills in the findings of both flows, from their other figures.
void ExplainLoad(const wire::Settings& settings, const wire::Table& entry, v1::TableLoad& table);

}  // namespace roundel::router
