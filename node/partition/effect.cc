#include "node/partition/effect.h"

#include <algorithm>
#include <cmath>

#include "cluster/table_limits.h"
#include "item/codec.h"
#include "node/capacity/units.h"
#include "node/partition/undo_rows.h"

namespace roundel::node {
namespace {

int64_t SizeOfEntry(const std::optional<IndexEntry>& entry) {
  return entry ? entry->content.size() : 0;
}

// As on AWS, an indexed vector is charged at four bytes a dimension, whatever its numbers.
uint64_t ChargedSizeOf(const cluster::Table& table, const item::Item& item, uint64_t size) {
  for (const auto& attribute : item) {
    const auto* list = attribute.value.As<item::List>();
    const auto indexes_it = [&](const cluster::Index& index) {
      return index.schema.vector && index.schema.vector->attribute == attribute.name &&
             index.schema.vector->dimensions == list->size();
    };
    if (list == nullptr || std::ranges::none_of(table.indexes, indexes_it)) continue;
    size += (sizeof(float) * list->size()) - item::ValueSize(attribute.value);
  }
  return size;
}

std::optional<wire::StreamRecord> RecordOf(const Effect& effect,
                                           const std::optional<StoredItem>& old) {
  const wire::Stream* stream = effect.table->open_stream();
  const std::optional<Content>& next = effect.next;
  if (stream == nullptr) return std::nullopt;

  wire::StreamRecord record;
  if (old) record.set_kind(next ? wire::StreamRecord::MODIFY : wire::StreamRecord::REMOVE);
  record.set_key(effect.key);
  const bool both = stream->view() == wire::Stream::NEW_AND_OLD_IMAGES;
  if (old && (both || stream->view() == wire::Stream::OLD_IMAGE)) {
    *record.mutable_old_image() = old->ToContent();
  }
  if (next && (both || stream->view() == wire::Stream::NEW_IMAGE)) {
    *record.mutable_new_image() = *next;
  }
  return record;
}

}  // namespace

Content ContentOf(const item::Item& item) {
  Content content;
  content.set_item(item::EncodeItem(item));
  content.set_size(static_cast<uint32_t>(item::ItemSize(item)));
  return content;
}

std::optional<IndexEntry> EntryFor(const cluster::Table& table, const cluster::Index& index,
                                   const item::Item& item, const StoredItem& stored) {
  std::optional<std::string> key = item::EncodeEntryKey(table.schema, index.schema, item);
  if (!key) return std::nullopt;
  const bool whole = index.schema.projection == item::ProjectionType::kAll && !index.schema.vector;
  return IndexEntry{*std::move(key), whole ? stored.ToContent()
                                           : ContentOf(EntryOf(table.schema, index.schema, item))};
}

std::optional<uint64_t> ExpiryOf(const cluster::Table& table, const item::Item& item) {
  const item::Value* value = table.expires() ? item.Find(table.entry.ttl_attribute()) : nullptr;
  const item::Number* time = value != nullptr ? value->As<item::Number>() : nullptr;
  constexpr int kLatestExponent = 11;  // Thirty thousand years.
  if (time == nullptr || time->negative() || time->exponent() > kLatestExponent)
    return std::nullopt;
  // Rounded up, so that no item goes early.
  return static_cast<uint64_t>(std::ceil(std::stod(time->ToString())));
}

bool IsDue(uint64_t expiry, uint64_t now) {
  // As on AWS, a time over five years ago is taken for a mistake.
  constexpr uint64_t kOldestSeconds = uint64_t{5} * 36525 * 864;
  return expiry <= now && now - expiry <= kOldestSeconds;
}

wire::Charge Effect::OnIndex::charge() const {
  if (index->schema.vector) {
    wire::Charge unitless;
    unitless.set_bytes(std::max(
        {SizeOfEntry(old), SizeOfEntry(next), int64_t{cluster::kLeastVectorRequestBytes}}));
    return unitless;
  }
  if (!moves()) return capacity::WriteCharge(std::max(SizeOfEntry(old), SizeOfEntry(next)));
  wire::Charge both = capacity::WriteCharge(SizeOfEntry(old));
  capacity::AddCharge(capacity::WriteCharge(SizeOfEntry(next)), both);
  return both;
}

int64_t Effect::CollectionGrowth() const {
  int64_t growth = int64_t{next ? next->size() : 0} - static_cast<int64_t>(old_size.value_or(0));
  for (const OnIndex& change : indexes) {
    if (cluster::IsLocal(change.index->entry))
      growth += SizeOfEntry(change.next) - SizeOfEntry(change.old);
  }
  return growth;
}

Effect EffectOf(const cluster::Table& table, std::string key, const std::optional<StoredItem>& old,
                std::optional<Content> next, const item::Item& next_item) {
  Effect effect{.table = &table, .key = std::move(key), .next = std::move(next)};
  if (old) effect.old_size = old->size;
  const bool changes = old && effect.next ? old->bytes != effect.next->item() : old || effect.next;
  if (changes && table.has_recovery()) effect.undo = UndoContent(effect.key, old);
  // A transaction may commit in a table that is deleted. Only its items and its history are left.
  if (table.entry.deleting()) return effect;
  if (changes) effect.record = RecordOf(effect, old);
  if (!table.derives_rows()) return effect;

  const item::Item old_item = old ? old->Decode() : item::Item{};
  effect.old_expiry = ExpiryOf(table, old_item);
  effect.next_expiry = ExpiryOf(table, next_item);
  const StoredItem next_stored =
      effect.next ? StoredItem{0, effect.next->size(), effect.next->item()} : StoredItem{};
  effect.charged_size = std::max(ChargedSizeOf(table, old_item, effect.old_size.value_or(0)),
                                 ChargedSizeOf(table, next_item, next_stored.size));
  for (const cluster::Index& index : table.indexes) {
    if (index.deleting()) continue;
    Effect::OnIndex change{&index, EntryFor(table, index, old_item, old.value_or(StoredItem{})),
                           EntryFor(table, index, next_item, next_stored)};
    // An entry holds its own key, so equal contents mean equal keys.
    const bool same = change.old && change.next
                          ? change.old->content.item() == change.next->content.item()
                          : !change.old && !change.next;
    if (!same) effect.indexes.push_back(std::move(change));
  }
  return effect;
}

Effect EffectOf(const cluster::Table& table, std::string key, const std::optional<StoredItem>& old,
                std::optional<Content> next) {
  const item::Item next_item =
      next && table.derives_rows() ? StoredItem{.bytes = next->item()}.Decode() : item::Item{};
  return EffectOf(table, std::move(key), old, std::move(next), next_item);
}

}  // namespace roundel::node
