#include "node/partition/read.h"

#include <algorithm>
#include <optional>

#include "base/status.h"
#include "item/codec.h"
#include "item/evaluate.h"
#include "item/expression_codec.h"
#include "node/capacity/units.h"
#include "node/partition/backfill.h"
#include "node/partition/edit.h"
#include "node/partition/stored_item.h"
#include "node/store/keys.h"

namespace roundel::node {
namespace {

// As on AWS, the item that reaches this is the last of its page.
constexpr uint64_t kPageBytes = 1 << 20;

store::Range RangeWithin(const wire::Partition& partition, const wire::ReadRange& read) {
  const TableId table{read.index() != 0 ? read.index() : read.table()};
  store::Range range = store::ItemRange(table, {partition.first_token()}, {partition.last_token()});
  range.begin = std::max(range.begin, store::ItemKey(table, read.lower()));
  if (!read.upper().empty()) range.end = std::min(range.end, store::ItemKey(table, read.upper()));
  return range;
}

// Evaluates items one by one into a page.
class PageBuilder {
 public:
  PageBuilder(const wire::ReadRange& read, wire::Page& page) : read_(read), page_(page) {
    page_.set_offset_left(read.offset());
  }

  absl::Status DecodeExpressions() {
    if (!read_.filter().empty()) {
      ASSIGN_OR_RETURN(filter_, item::DecodeCondition(read_.filter()));
    }
    if (!read_.projection().empty()) {
      ASSIGN_OR_RETURN(projection_, item::DecodeProjection(read_.projection()));
    }
    return absl::OkStatus();
  }

  // `whole` is the item that an index entry stands for, if it was fetched.
  void Add(const StoredItem& row, const std::optional<StoredItem>& whole) {
    const StoredItem& stored = whole ? *whole : row;
    bytes_ += row.size;
    if (whole) fetched_bytes_ += whole->size;
    page_.set_scanned(page_.scanned() + 1);
    const item::Item decoded = filter_ || projection_ ? stored.Decode() : item::Item{};
    const bool matches = !filter_ || item::Matches(*filter_, decoded);
    if (page_.offset_left() > 0) {
      page_.set_scanned_in_offset(page_.scanned_in_offset() + 1);
      if (matches) page_.set_offset_left(page_.offset_left() - 1);
      return;
    }
    if (!matches) return;
    page_.set_count(page_.count() + 1);
    if (read_.count_only()) return;
    page_.add_items(projection_ ? item::EncodeItem(item::Project(*projection_, decoded))
                                : std::string((read_.return_entries() ? row : stored).bytes));
  }

  bool full() const {
    return read_.bytes_before() + bytes_ + fetched_bytes_ >= kPageBytes ||
           (read_.limit() != 0 && page_.scanned() - page_.scanned_in_offset() >= read_.limit());
  }
  uint64_t bytes() const { return bytes_; }

 private:
  const wire::ReadRange& read_;
  wire::Page& page_;
  std::optional<item::Condition> filter_;
  std::optional<item::Projection> projection_;
  uint64_t bytes_ = 0;
  uint64_t fetched_bytes_ = 0;
};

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
std::string FetchItem(const Shelf& shelf, const StoredItem& entry) {
  std::optional<std::string> row = shelf.store.Get(
      store::ItemKey(shelf.table.id(), item::EncodeKey(shelf.table.schema, entry.Decode())));
  CHECK(row.has_value(), "a local index has an entry without an item");
  return *std::move(row);
}

}  // namespace

wire::Reply ReadItem(const Shelf& shelf, const wire::Request& request) {
  const std::optional<std::string> row =
      shelf.store.Get(store::ItemKey(shelf.table.id(), request.get().key()));
  const StoredItem stored = row ? StoredItem::FromRow(*row) : StoredItem{};
  wire::Reply reply;
  if (row) reply.set_item(stored.bytes.data(), stored.bytes.size());
  *reply.mutable_charge() = capacity::ReadCharge(stored.size, request.eventual(), shelf.settings);
  return reply;
}

absl::StatusOr<wire::Reply> ReadPage(const Shelf& shelf, const wire::Request& request) {
  const wire::ReadRange& read = request.read_range();
  wire::Reply reply;
  PageBuilder page(read, *reply.mutable_page());
  RETURN_IF_ERROR(page.DecodeExpressions());

  const auto direction = read.backward() ? store::Direction::kBackward : store::Direction::kForward;
  for (auto row = shelf.store.Scan(RangeWithin(shelf.partition, read), direction); row->valid();
       row->Next()) {
    const StoredItem stored = StoredItem::FromRow(row->value());
    std::optional<std::string> fetched;
    if (read.fetch()) fetched = FetchItem(shelf, stored);
    const std::optional<StoredItem> whole = StoredItem::FromRowIfAny(fetched);
    if (whole) {
      capacity::AddCharge(capacity::ReadCharge(whole->size, request.eventual(), shelf.settings),
                          *reply.mutable_charge());
    }
    page.Add(stored, whole);
    if (page.full()) {
      reply.mutable_page()->set_last_key(std::string(store::KeyInTable(row->key())));
      break;
    }
  }

  wire::Charge charge = PageCharge(request, page.bytes(), shelf.settings);
  if (read.index() == 0) {
    *reply.mutable_charge() = std::move(charge);
  } else {
    wire::IndexCharge& part = *reply.add_index_charges();
    part.set_index(read.index());
    *part.mutable_charge() = std::move(charge);
  }
  return reply;
}

wire::Measures::Part MeasurePart(const store::Reader& store, PartitionId partition, TableId id) {
  const Tally tally = Tally::FromRow(store.Get(store::TallyKey(partition, id)));
  wire::Measures::Part part;
  part.set_id(id.value);
  part.set_count(tally.count);
  part.set_bytes(tally.bytes);
  return part;
}

wire::Reply Measure(const Shelf& shelf) {
  const PartitionId partition{shelf.partition.id()};
  wire::Reply reply;
  wire::Measures& measures = *reply.mutable_measures();
  *measures.add_parts() = MeasurePart(shelf.store, partition, shelf.table.id());
  for (const cluster::Index& index : shelf.table.indexes) {
    wire::Measures::Part& part = *measures.add_parts() =
        MeasurePart(shelf.store, partition, index.id());
    const BackfillMark mark =
        BackfillMark::FromRow(shelf.store.Get(store::BackfillKey(partition, index.id())));
    part.set_backfilled(mark.Fraction(shelf.partition));
  }
  return reply;
}

}  // namespace roundel::node
