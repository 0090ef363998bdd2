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
  bool has_local_index() const;
  // Whether every partition has something to do for it: to drop rows, or to backfill an index.
  bool changing() const;

  wire::Table entry;
  item::KeySchema schema;
  std::vector<Index> indexes;
};

using TablePtr = std::shared_ptr<const Table>;

wire::KeyAttribute ToWire(const item::KeyAttribute& attribute);
// Sets the keys and the projection.
void SetSchema(const item::IndexSchema& schema, wire::Index& index);

}  // namespace roundel::cluster
