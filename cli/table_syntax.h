// How keys, rates and indexes are written on the command line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cli/syntax.h"
#include "roundel/v1/table.pb.h"

namespace roundel::cli {

// NAME:S, NAME:N or NAME:B.
Syntax<v1::KeyAttribute> TypedKey();

struct Rates {
  bool any() const { return read_units || write_units; }
  // A rate that was not given stays as in `current`, unless the mode changes.
  v1::Throughput Over(const v1::Throughput& current, v1::BillingMode mode) const;

  std::optional<uint64_t> read_units;
  std::optional<uint64_t> write_units;
};

struct IndexSpec {
  // `mode` is the table's. One that names a vector is a vector index, whatever `kind` is.
  v1::Index ToIndex(v1::IndexKind kind, v1::BillingMode mode) const;

  v1::Index index;
  Rates rates;
};

// As in by_song,hash=song:S,range=at:N,include=title,read-units=5,write-units=5. Or as in
// by_sound,vector=sound:768,distance=cosine,filter=genre:S.
Syntax<IndexSpec> IndexSpecs();
// Only the latter.
Syntax<IndexSpec> VectorIndexSpecs();

struct IndexRates {
  std::string index;
  Rates rates;
};

// As in by_song,write-units=50.
Syntax<IndexRates> IndexRateChanges();

const char* DistanceToText(v1::VectorDistance distance);

// "off" is STREAM_VIEW_UNSPECIFIED.
Syntax<v1::StreamView> StreamViews();
const char* StreamViewToText(v1::StreamView view);

}  // namespace roundel::cli
