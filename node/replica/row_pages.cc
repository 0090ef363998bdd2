#include "node/replica/row_pages.h"

#include "node/replica/owned_data.h"

namespace roundel::node {

RowPages::RowPages(const store::Store& store, const wire::Partition& group) : view_(store.Pin()) {
  for (store::Range& range : OwnedRanges(*view_, group)) ranges_.push_back(std::move(range));
}

store::Batch RowPages::Next() {
  store::Batch rows;
  for (; !ranges_.empty(); ranges_.pop_front()) {
    for (auto row = view_->Scan(ranges_.front(), store::Direction::kForward); row->valid();
         row->Next()) {
      if (rows.bytes().size() >= kPageBytes) {
        ranges_.front().begin = row->key();
        return rows;
      }
      rows.Put(row->key(), row->value());
    }
  }
  return rows;
}

}  // namespace roundel::node
