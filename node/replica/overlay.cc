#include "node/replica/overlay.h"

#include "node/store/batch.h"

namespace roundel::node {

void Overlay::Add(std::string_view changes) {
  store::Batch::ForEach(changes, [&](const store::Batch::Change& change) {
    if (change.kind == store::Batch::Kind::kDeleteRange) return;
    // Erased first so that the key, too, points into the newest batch.
    rows_.erase(change.key);
    rows_.emplace(change.key,
                  change.kind == store::Batch::Kind::kPut ? Row(change.operand) : Row());
  });
}

void Overlay::Remove(std::string_view changes) {
  store::Batch::ForEach(changes, [&](const store::Batch::Change& change) {
    const auto row = rows_.find(change.key);
    const bool newest = row != rows_.end() && row->first.data() == change.key.data();
    if (newest) rows_.erase(row);
  });
}

const Overlay::Row* Overlay::Find(std::string_view key) const {
  const auto row = rows_.find(key);
  return row == rows_.end() ? nullptr : &row->second;
}

std::vector<std::string_view> Overlay::KeysIn(std::string_view begin, std::string_view end) const {
  std::vector<std::string_view> keys;
  for (const auto& [key, row] : rows_) {
    if (begin <= key && key < end) keys.push_back(key);
  }
  return keys;
}

}  // namespace roundel::node
