#include "node/partition/vector_cache.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "item/codec.h"
#include "node/partition/statistics.h"
#include "node/partition/stored_item.h"
#include "node/partition/work.h"
#include "node/store/keys.h"

namespace roundel::node {
namespace {

// A walk takes about as long as a scan of this many entries. With a filter that keeps one in n it
// takes n times as long, and a scan an nth.
constexpr double kEntriesPerWalk = 2000;
// The most that detours may lengthen a step of upkeep by, since searches wait for it.
constexpr uint64_t kLongestStepFactor = 16;
// For an entry's vertex, its label, its place in `slots_`, and the slack of their containers.
constexpr uint64_t kEntryOverheadBytes = 512;
constexpr uint64_t kTagBytes = 48;

}  // namespace

VectorEntry VectorEntry::FromRow(const item::VectorSchema& schema, std::string_view row) {
  const StoredItem stored = StoredItem::FromRow(row);
  VectorEntry entry{.attributes = stored.Decode(), .size = stored.size};
  const item::Value& packed = *entry.attributes.Find(schema.attribute);
  entry.point = vector::Point(item::UnpackVector(*packed.As<item::Binary>()));
  entry.attributes.Erase(schema.attribute);
  return entry;
}

VectorCache::VectorCache(const store::Store& store, const cluster::Index& index, Budget& memory)
    : store_(store),
      id_(index.id()),
      schema_(index.schema),
      budget_(memory),
      memory_(memory),
      graph_(schema_.vector->distance) {}

// Following the rows

void VectorCache::Follow(const News& news) {
  if (news.overflowed) {
    for (auto& [end, progress] : sources_) progress.loaded_until = progress.source.rows.begin;
  }
  if (news.sources) SetSources(*news.sources);
  for (const std::string& key : news.changed) {
    const Progress* progress = ProgressOf(key);
    if (progress == nullptr || key >= progress->loaded_until) continue;
    if (const std::optional<std::string> row = store_.Get(key)) {
      Set(key, *row);
    } else if (const auto entry = slots_.find(key); entry != slots_.end()) {
      Erase(entry);
    }
  }
  Account();
}

// The entries of a leadership that has ended stay until Tend. If the next is this loop's too, as
// after a split, loading finds most of them unchanged, and they keep their links.
void VectorCache::SetSources(const std::vector<Source>& sources) {
  const auto before = std::exchange(sources_, {});
  for (const Source& source : sources) {
    const auto old = before.find(source.rows.end);
    const bool goes_on = old != before.end() && old->second.source.leadership == source.leadership;
    sources_[source.rows.end] = goes_on ? old->second : Progress{source, source.rows.begin};
  }
  has_strays_ = true;
}

const VectorCache::Progress* VectorCache::ProgressOf(std::string_view key) const {
  const auto next = sources_.upper_bound(key);
  return next != sources_.end() && next->second.source.rows.begin <= key ? &next->second : nullptr;
}

std::string VectorCache::LoadedUntil(const store::Range& range) const {
  const Progress* progress = ProgressOf(range.begin);
  return progress != nullptr ? std::clamp(progress->loaded_until, range.begin, range.end)
                             : range.begin;
}

bool VectorCache::IsWithin(const std::vector<store::Range>& ranges) const {
  const auto is_whole = [](const auto& source, const store::Range& range) {
    const store::Range& rows = source.second.source.rows;
    return rows.begin == range.begin && rows.end == range.end;
  };
  return !has_strays_ && std::ranges::equal(sources_, ranges, is_whole);
}

VectorCache::Tags VectorCache::TagsOf(const item::Item& attributes) const {
  Tags tags;
  for (const auto& [name, value] : attributes) {
    if (!schema_.Has(name)) continue;
    std::string text;
    AppendSized(text, name);
    item::AppendValue(text, value);
    tags.push_back(XXH3_64bits(text.data(), text.size()));
  }
  return tags;
}

void VectorCache::Set(std::string_view key, std::string_view row) {
  VectorEntry entry = VectorEntry::FromRow(*schema_.vector, row);
  auto place = slots_.find(key);
  if (place == slots_.end() || graph_.PointAt(place->second) != entry.point) {
    if (place != slots_.end()) Erase(place);
    const Slot slot = graph_.Add(std::move(entry.point), XXH3_64bits(key.data(), key.size()));
    place = slots_.emplace(key, slot).first;
    labels_.resize(std::max<size_t>(labels_.size(), slot + 1));
    labels_[slot].key = &place->first;
    key_bytes_ += key.size();
  }
  Tag(place->second, TagsOf(entry.attributes));
}

VectorCache::Slots::iterator VectorCache::Erase(Slots::iterator entry) {
  const auto& [key, slot] = *entry;
  Tag(slot, {});
  labels_[slot].key = nullptr;
  graph_.Remove(slot);
  key_bytes_ -= key.size();
  return slots_.erase(entry);
}

void VectorCache::Tag(Slot slot, Tags tags) {
  for (const uint64_t tag : labels_[slot].tags) {
    tagged_[tag].erase(slot);
    if (tagged_[tag].empty()) tagged_.erase(tag);
  }
  for (const uint64_t tag : tags) tagged_[tag].insert(slot);
  labels_[slot].tags = std::move(tags);
}

// Upkeep

bool VectorCache::Tend(uint64_t work) {
  auto left =
      static_cast<int64_t>(work + std::min(std::exchange(detours_, 0), kLongestStepFactor * work));
  if (waits_for_memory_ && !WouldFit()) return false;
  waits_for_memory_ = false;
  if (has_strays_) EvictStrays(left);
  for (auto& [end, progress] : sources_) {
    if (left > 0 && !progress.loaded()) Load(progress, left);
  }
  const uint64_t per_measurement = work::OfDistance(schema_.vector->dimensions);
  for (uint64_t before = graph_.measurements(); left > 0 && graph_.Tend();) {
    const uint64_t measured = graph_.measurements() - std::exchange(before, graph_.measurements());
    left -= static_cast<int64_t>(work::kRow + (measured * per_measurement));
  }
  return Account() && left <= 0;
}

void VectorCache::EvictStrays(int64_t& work) {
  for (auto entry = slots_.begin(); entry != slots_.end();) {
    if (work <= 0) return;
    work -= work::kRow;
    const Progress* progress = ProgressOf(entry->first);
    if (progress == nullptr) {
      entry = Erase(entry);
    } else {
      // Passing a source is free, so that each call comes further than the last.
      work += work::kRow;
      entry = slots_.lower_bound(progress->source.rows.end);
    }
  }
  has_strays_ = false;
}

void VectorCache::Load(Progress& progress, int64_t& work) {
  const std::string& end = progress.source.rows.end;
  const auto erase_until = [&](std::string_view key) {
    auto entry = slots_.lower_bound(progress.loaded_until);
    while (entry != slots_.end() && entry->first < key) entry = Erase(entry);
  };
  const std::unique_ptr<store::Reader> view = store_.Pin();
  const auto row = view->Scan({progress.loaded_until, end}, store::Direction::kForward);
  for (; row->valid(); row->Next()) {
    if (work <= 0) return;
    erase_until(row->key());
    Set(row->key(), row->value());
    progress.loaded_until = Successor(row->key());
    work -= static_cast<int64_t>(work::OfVectorRow(row->value().size()));
  }
  erase_until(end);
  progress.loaded_until = end;
}

// Memory

uint64_t VectorCache::bytes_per_entry() const {
  const size_t tags = schema_.partition.size() + schema_.vector->filters.size();
  return (sizeof(float) * schema_.vector->dimensions) + kEntryOverheadBytes + (tags * kTagBytes);
}

bool VectorCache::WouldFit() const {
  uint64_t entries = 0;
  for (const auto& [end, progress] : sources_) {
    const std::string key = store::TallyKey(progress.source.partition, id_);
    entries += RowCount::FromRow(store_.Get(key)).count;
  }
  // Removed entries take memory until they are swept out, and so may fill the budget again.
  if (mean_key_bytes_) entries += entries / 4;
  const uint64_t each = bytes_per_entry() + mean_key_bytes_.value_or(0);
  return budget_.used() + (entries * each) <= budget_.limit();
}

bool VectorCache::Account() {
  const uint64_t before = memory_.bytes();
  memory_.Force((graph_.held() * bytes_per_entry()) + key_bytes_);
  if (memory_.bytes() <= before || budget_.used() <= budget_.limit()) return true;
  waits_for_memory_ = true;
  mean_key_bytes_ = key_bytes_ / std::max<size_t>(slots_.size(), 1);
  for (auto& [end, progress] : sources_) progress.loaded_until = progress.source.rows.begin;
  graph_ = vector::Graph(schema_.vector->distance);
  slots_.clear();
  labels_ = std::vector<Label>();
  tagged_ = {};
  key_bytes_ = 0;
  memory_.Force(0);
  return false;
}

// Searching

std::vector<VectorCache::Candidate> VectorCache::Nearest(
    const vector::Point& query, const item::Item& condition, size_t count,
    absl::FunctionRef<bool(const std::string&)> wanted) {
  const Tags tags = TagsOf(condition);
  const absl::btree_set<Slot>* fewest = nullptr;
  for (const uint64_t tag : tags) {
    const auto found = tagged_.find(tag);
    if (found == tagged_.end()) return {};
    if (fewest == nullptr || found->second.size() < fewest->size()) fewest = &found->second;
  }
  const auto has_tags = [&](Slot slot) {
    const auto has = [&](uint64_t tag) { return std::ranges::count(labels_[slot].tags, tag) != 0; };
    return labels_[slot].key != nullptr && std::ranges::all_of(tags, has);
  };
  const auto is_wanted = [&](Slot slot) { return has_tags(slot) && wanted(*labels_[slot].key); };
  // It stops once it has more than `enough`.
  const auto list_tagged = [&](size_t enough) {
    std::vector<Slot> slots;
    const auto add = [&](Slot slot) {
      if (has_tags(slot)) slots.push_back(slot);
      return slots.size() <= enough;
    };
    if (fewest != nullptr) {
      for (auto slot = fewest->begin(); slot != fewest->end() && add(*slot);) ++slot;
    } else {
      for (auto entry = slots_.begin(); entry != slots_.end() && add(entry->second);) ++entry;
    }
    return slots;
  };

  const auto few =
      static_cast<size_t>(std::sqrt(kEntriesPerWalk * static_cast<double>(slots_.size())));
  const size_t most = fewest != nullptr ? fewest->size() : slots_.size();
  vector::Graph::Neighbours nearest;
  if (most > few && (tags.size() < 2 || list_tagged(few).size() > few)) {
    nearest = graph_.Walk(query, count, is_wanted);
    NoteDetour(graph_.unlinked() * work::OfDistance(schema_.vector->dimensions));
  }
  if (nearest.size() < count) {
    std::vector<Slot> slots = list_tagged(most);
    std::erase_if(slots, [&](Slot slot) { return !wanted(*labels_[slot].key); });
    nearest = graph_.Scan(query, count, slots);
  }

  std::vector<Candidate> candidates;
  candidates.reserve(nearest.size());
  for (const auto& [distance, slot] : nearest) {
    candidates.push_back({*labels_[slot].key, graph_.PointAt(slot)});
  }
  return candidates;
}

wire::VectorCache VectorCache::Describe() const {
  wire::VectorCache description;
  description.set_index(id_.value);
  description.set_vectors(slots_.size());
  description.set_unlinked_vectors(graph_.unlinked());
  description.set_bytes(memory_.bytes());
  description.set_loading(
      std::ranges::any_of(sources_, [](const auto& source) { return !source.second.loaded(); }));
  description.set_short_of_memory(waits_for_memory_);
  return description;
}

}  // namespace roundel::node
