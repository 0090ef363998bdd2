// A table of the catalog, with its keys and indexes in the forms that item/ works with.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/id.h"
#include "item/index.h"
#include "item/key.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::cluster {

struct Index {
  wire::Index entry;
  item::IndexSchema schema;
  // What a global index is metered as: a table with its id and rates, named TABLE/INDEX.
  wire::Table account;

  TableId id() const { return {entry.id()}; }
  bool deleting() const { return entry.state() == wire::Index::DELETING; }
  bool creating() const { return entry.state() == wire::Index::CREATING; }
};

struct Table {
  explicit Table(wire::Table table);

  TableId id() const { return {entry.id()}; }
  // These give null for what does not exist.
  const Index* FindIndex(TableId index) const;
  const Index* FindIndex(std::string_view name) const;
  const wire::Stream* FindStream(TableId stream) const;
  // The stream that writes go to.
  const wire::Stream* open_stream() const;

  bool has_local_index() const;
  bool expires() const { return !entry.ttl_attribute().empty(); }
  // Whether a write must look inside its item, to keep indexes or expiry rows.
  bool derives_rows() const { return !indexes.empty() || expires(); }
  // Whether it only keeps the streams of a deleted table.
  bool is_heir() const { return !entry.former_name().empty(); }
  // Whether every partition has something to do for it: to fence, to drop rows, or to backfill.
  bool changing() const;

  wire::Table entry;
  item::KeySchema schema;
  std::vector<Index> indexes;
};

using TablePtr = std::shared_ptr<const Table>;

bool IsChanging(const wire::Stream& stream);

wire::KeyAttribute ToWire(const item::KeyAttribute& attribute);
// Sets the keys and the projection.
void SetSchema(const item::IndexSchema& schema, wire::Index& index);

}  // namespace roundel::cluster
