#include "node/replica/generations.h"

#include "node/store/record.h"

namespace roundel::node {

Generations::Generations(Leadership& leadership, std::string prefix, Duration length, Instant now)
    : leadership_(leadership),
      prefix_(std::move(prefix)),
      length_(length),
      current_(store::DecodeNumber(leadership.Latest(prefix_))),
      began_(now) {}

std::optional<std::string> Generations::Find(std::string_view name) const {
  std::optional<std::string> row = leadership_.Latest(Key(current_, name));
  if (!row && current_ > 0) row = leadership_.Latest(Key(current_ - 1, name));
  return row;
}

void Generations::Put(std::string_view name, std::string_view value, store::Batch& changes) const {
  changes.Put(Key(current_, name), value);
}

void Generations::Expire(const store::Reader& applied, Instant now) {
  if (now - began_ < length_) return;
  began_ = now;
  const std::string oldest = Key(current_ > 0 ? current_ - 1 : 0);
  if (!applied.Scan({oldest, Key(current_ + 1)}, store::Direction::kForward)->valid()) return;

  store::Batch changes;
  if (current_ > 0) changes.DeleteRange(oldest, Key(current_));
  changes.Put(prefix_, store::EncodeNumber(++current_));
  leadership_.Propose(std::move(changes), nullptr);
}

std::string Generations::Key(uint64_t generation, std::string_view name) const {
  std::string key = prefix_;
  AppendFixed64(key, generation);
  key += name;
  return key;
}

}  // namespace roundel::node
