#include "node/replica/generations.h"

#include "cluster/layout.h"
#include "node/replica/owned_data.h"
#include "node/store/record.h"

namespace roundel::node {

Generations::Generations(Leadership& leadership, const wire::Partition& group,
                         std::string (*prefix)(PartitionId), Duration length, Instant now)
    : leadership_(leadership),
      group_(group),
      number_key_(prefix({group.id()})),
      prefix_(prefix(cluster::OriginOf(group))),
      length_(length),
      current_(store::DecodeNumber(leadership.Latest(number_key_))),
      began_(now) {}

std::optional<std::string> Generations::Find(std::string_view name) const {
  std::optional<std::string> row = leadership_.Latest(Key(current_, name));
  if (!row && current_ > 0) row = leadership_.Latest(Key(current_ - 1, name));
  return row;
}

void Generations::AddReadsOf(std::string_view name, std::vector<store::Read>& reads) const {
  reads.emplace_back(Key(current_, name));
  if (current_ > 0) reads.emplace_back(Key(current_ - 1, name));
}

void Generations::Put(std::string_view name, std::string_view value, store::Batch& changes) const {
  changes.Put(Key(current_, name), value);
}

void Generations::Expire(const store::Reader& applied, Instant now) {
  if (now - began_ < length_) return;
  began_ = now;
  const store::Range oldest = SliceOf(group_, Key(current_ > 0 ? current_ - 1 : 0));
  const auto has_rows = [&](const store::Range& range) {
    return applied.Scan(range, store::Direction::kForward)->valid();
  };
  if (!has_rows(SliceOf(group_, Key(current_))) && !has_rows(oldest)) return;

  store::Batch changes;
  if (current_ > 0) changes.DeleteRange(oldest.begin, oldest.end);
  changes.Put(number_key_, store::EncodeNumber(++current_));
  leadership_.Propose(std::move(changes), nullptr);
}

std::string Generations::Key(uint64_t generation, std::string_view name) const {
  std::string key = prefix_;
  AppendFixed64(key, generation);
  key += name;
  return key;
}

}  // namespace roundel::node
