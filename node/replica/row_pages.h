#pragma once

#include <deque>
#include <memory>

#include "node/store/store.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::node {

// All of a group's rows as they are at one moment, in order, a few at a time.
class RowPages {
 public:
  static constexpr size_t kPageBytes = 256 << 10;

  RowPages(const store::Store& store, const wire::Partition& group);

  bool done() const { return ranges_.empty(); }
  // A put for each row. The same rows make the same pages.
  store::Batch Next();

 private:
  std::unique_ptr<store::Reader> view_;
  std::deque<store::Range> ranges_;
};

}  // namespace roundel::node
