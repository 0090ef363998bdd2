#include "node/partition/read.h"

#include <algorithm>
#include <optional>

#include "base/status.h"
#include "cluster/table_limits.h"
#include "item/codec.h"
#include "item/evaluate.h"
#include "item/expression_codec.h"
#include "node/capacity/units.h"
#include "node/partition/backfill.h"
#include "node/partition/edit.h"
#include "node/partition/work.h"
#include "node/store/keys.h"

namespace roundel::node {
namespace {

store::Range RangeWithin(const wire::Partition& partition, const wire::ReadRange& read) {
  const TableId table{read.index() != 0 ? read.index() : read.table()};
  store::Range range = store::ItemRange(table, {partition.first_token()}, {partition.last_token()});
  range.begin = std::max(range.begin, store::ItemKey(table, read.lower()));
  if (!read.upper().empty()) range.end = std::min(range.end, store::ItemKey(table, read.upper()));
  return range;
}

store::Direction DirectionOf(const wire::ReadRange& read) {
  return read.backward() ? store::Direction::kBackward : store::Direction::kForward;
}

// What `bytes` more add to the page's one rounding.
wire::Charge PageCharge(const wire::Request& request, uint64_t bytes,
                        const wire::Settings& settings) {
  const wire::ReadRange& read = request.read_range();
  wire::Charge charge =
      capacity::ReadCharge(read.bytes_before() + bytes, request.eventual(), settings);
  if (read.has_bytes_before()) {
    const wire::Charge paid =
        capacity::ReadCharge(read.bytes_before(), request.eventual(), settings);
    charge.set_units(charge.units() - paid.units());
    charge.set_bytes(bytes);
  }
  return charge;
}

// The row of the item that a local index's entry stands for. The two are written together.
std::string FetchItem(const store::Reader& store, const cluster::Table& table,
                      const StoredItem& entry) {
  std::optional<std::string> row =
      store.Get(store::ItemKey(table.id(), item::EncodeKey(table.schema, entry.Decode())));
  CHECK(row.has_value(), "a local index has an entry without an item");
  return *std::move(row);
}

}  // namespace

store::FirstRows FirstRowsOf(const wire::Partition& partition, const wire::ReadRange& read,
                             uint64_t work) {
  uint64_t rows = work / work::kRow;
  if (read.limit() != 0) rows = std::min(rows, read.offset() + read.limit());
  return {RangeWithin(partition, read), DirectionOf(read), rows, work};
}

wire::Reply ReadItem(const TableRows& source, const wire::Request& request) {
  const std::optional<std::string> row =
      source.store.Get(store::ItemKey(source.table.id(), request.get().key()));
  const StoredItem stored = row ? StoredItem::FromRow(*row) : StoredItem{};
  wire::Reply reply;
  if (row) reply.set_item(stored.bytes.data(), stored.bytes.size());
  *reply.mutable_charge() = capacity::ReadCharge(stored.size, request.eventual(), source.settings);
  return reply;
}

PageRead::PageRead(const TableRows& source, const wire::Request& request)
    : request_(request),
      read_(request.read_range()),
      table_(source.table),
      settings_(source.settings),
      store_(&source.store),
      row_(source.store.Scan(RangeWithin(source.partition, read_), DirectionOf(read_))) {
  reply_.mutable_page()->set_offset_left(read_.offset());
  reply_.set_last_token(source.partition.last_token());
}

// The cursor sees one moment by itself, but the items that are fetched must be of the same.
void PageRead::Detach(const store::Store& store) {
  if (!read_.fetch()) return;
  pinned_ = store.Pin();
  store_ = pinned_.get();
}

bool PageRead::Advance(uint64_t work, bool at_least_once) {
  const auto afford = [&](uint64_t step) {
    if (step > work && !at_least_once) return false;
    work -= std::min(step, work);
    at_least_once = false;
    return true;
  };
  const uint64_t expression_bytes = read_.filter().size() + read_.projection().size();
  if (!status_) {
    if (expression_bytes > 0 && !afford(work::kDecoding * expression_bytes)) return false;
    status_ = DecodeExpressions();
  }
  for (; status_->ok() && row_->valid(); row_->Next()) {
    const StoredItem stored = StoredItem::FromRow(row_->value());
    const uint64_t fetching =
        read_.fetch() ? work::kRow + work::kDecoding * stored.bytes.size() : 0;
    if (fetching > work && !at_least_once) return false;
    std::optional<std::string> fetched;
    if (read_.fetch()) fetched = FetchItem(*store_, table_, stored);
    const std::optional<StoredItem> whole = StoredItem::FromRowIfAny(fetched);
    const uint64_t bytes = whole.value_or(stored).bytes.size();
    if (!afford(work::kRow + fetching + expression_bytes + work_per_byte_ * bytes)) return false;
    Add(stored, whole);
    if (full()) {
      reply_.mutable_page()->set_last_key(std::string(store::KeyInTable(row_->key())));
      break;
    }
  }
  // Here, since large trees take long to free.
  filter_.reset();
  return true;
}

absl::Status PageRead::DecodeExpressions() {
  if (!read_.filter().empty()) {
    ASSIGN_OR_RETURN(filter_, item::DecodeCondition(read_.filter()));
    work_per_byte_ += item::CountOperands(*filter_);
  }
  if (!read_.projection().empty()) {
    ASSIGN_OR_RETURN(projection_, item::DecodeProjection(read_.projection()));
  }
  if (filter_ || projection_) work_per_byte_ += work::kDecoding;
  return absl::OkStatus();
}

void PageRead::Add(const StoredItem& row, const std::optional<StoredItem>& whole) {
  wire::Page& page = *reply_.mutable_page();
  const StoredItem& stored = whole ? *whole : row;
  bytes_ += row.size;
  if (whole) {
    fetched_bytes_ += whole->size;
    capacity::AddCharge(capacity::ReadCharge(whole->size, request_.eventual(), settings_),
                        *reply_.mutable_charge());
  }
  page.set_scanned(page.scanned() + 1);
  const item::Item decoded = filter_ || projection_ ? stored.Decode() : item::Item{};
  const bool matches = !filter_ || item::Matches(*filter_, decoded);
  if (page.offset_left() > 0) {
    page.set_scanned_in_offset(page.scanned_in_offset() + 1);
    if (matches) page.set_offset_left(page.offset_left() - 1);
    return;
  }
  if (!matches) return;
  page.set_count(page.count() + 1);
  if (read_.count_only()) return;
  page.add_items(projection_ ? item::EncodeItem(item::Project(*projection_, decoded))
                             : std::string((read_.return_entries() ? row : stored).bytes));
}

bool PageRead::full() const {
  const wire::Page& page = reply_.page();
  return read_.bytes_before() + bytes() >= cluster::kPageBytes ||
         (read_.limit() != 0 && page.scanned() - page.scanned_in_offset() >= read_.limit());
}

absl::StatusOr<wire::Reply> PageRead::Finish() && {
  RETURN_IF_ERROR(status_.value());
  wire::Charge charge = PageCharge(request_, bytes_, settings_);
  if (read_.index() == 0) {
    *reply_.mutable_charge() = std::move(charge);
  } else {
    wire::IndexCharge& part = *reply_.add_index_charges();
    part.set_index(read_.index());
    *part.mutable_charge() = std::move(charge);
  }
  return std::move(reply_);
}

wire::Measures::Part MeasurePart(const store::Reader& store, PartitionId partition, TableId id) {
  const RowCount tally = RowCount::FromRow(store.Get(store::TallyKey(partition, id)));
  wire::Measures::Part part;
  part.set_id(id.value);
  part.set_count(tally.count);
  part.set_bytes(tally.bytes);
  return part;
}

wire::Reply Measure(const TableRows& source, const wire::Measure& measure) {
  const PartitionId partition{source.partition.id()};
  wire::Reply reply;
  reply.set_last_token(source.partition.last_token());
  wire::Measures& measures = *reply.mutable_measures();
  if (const TableId id{measure.probe()}; id.value != 0) {
    wire::Measures::Part& part = *measures.add_parts() = MeasurePart(source.store, partition, id);
    const store::Range rows =
        store::ItemRange(id, {source.partition.first_token()}, {source.partition.last_token()});
    if (part.count() == 0 && source.store.Scan(rows, store::Direction::kForward)->valid()) {
      part.set_count(1);
    }
    return reply;
  }
  *measures.add_parts() = MeasurePart(source.store, partition, source.table.id());
  if (source.table.has_recovery()) {
    *measures.add_parts() = MeasurePart(source.store, partition, source.table.history());
  }
  for (const cluster::Index& index : source.table.indexes) {
    wire::Measures::Part& part = *measures.add_parts() =
        MeasurePart(source.store, partition, index.id());
    const BackfillMark mark =
        BackfillMark::FromRow(source.store.Get(store::BackfillKey(partition, index.id())));
    part.set_backfilled(mark.Fraction(source.partition));
  }
  return reply;
}

}  // namespace roundel::node
