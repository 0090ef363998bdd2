#pragma once

#include <absl/status/statusor.h>

#include "node/store/store.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// These answer a request of their kind from `store`, with its charge.
wire::Reply ReadItem(const store::Reader& store, const wire::Request& request,
                     const wire::Settings& settings);
absl::StatusOr<wire::Reply> ReadPage(const store::Reader& store, const wire::Partition& partition,
                                     const wire::Request& request, const wire::Settings& settings);

}  // namespace roundel::node
