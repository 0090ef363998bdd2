#include "node/store/salvage_reader.h"

#include <utility>

#include "node/store/database.h"
#include "node/store/range.h"
#include "node/store/rocks_status.h"

namespace roundel::store {
namespace {

class SalvageReader final : public DamagedReader {
 public:
  absl::Status Open(const DataFolder& folder, const RocksOptions& options) {
    const auto note = [this](const absl::Status& fault) { fault_.Update(fault); };
    ASSIGN_OR_RETURN(database_, Database::OpenReadOnly(folder, options, note));
    return absl::OkStatus();
  }

  uint64_t sequence() const override { return database_->rocks().GetLatestSequenceNumber(); }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override {
    fault_ = absl::OkStatus();
    std::string value;
    const rocksdb::Status status =
        database_->rocks().Get({}, database_->FamilyOf(key), key, &value);
    RETURN_IF_ERROR(fault_);
    if (status.IsNotFound()) return std::nullopt;
    RETURN_IF_ERROR(FromRocks(status));
    return value;
  }

  absl::Status ForEach(const Range& range, Visitor visit) const override {
    const Range keys = WithinKeyspace(range.begin, range.end);
    if (keys.begin == keys.end) return absl::OkStatus();
    const rocksdb::Slice end = keys.end;
    rocksdb::ReadOptions options;
    options.fill_cache = false;
    options.iterate_upper_bound = &end;
    fault_ = absl::OkStatus();
    const std::unique_ptr<rocksdb::Iterator> row(
        database_->rocks().NewIterator(options, database_->FamilyOf(keys.begin)));
    for (row->Seek(keys.begin); fault_.ok() && row->Valid(); row->Next()) {
      visit(row->key().ToStringView(), row->value().ToStringView());
      fault_ = absl::OkStatus();  // The visitor may have read too.
    }
    return fault_.ok() ? FromRocks(row->status()) : fault_;
  }

 private:
  // The first of the read that is under way. RocksDB keeps no failure, so each read meets its own.
  mutable absl::Status fault_;
  std::unique_ptr<Database> database_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<DamagedReader>> OpenForSalvage(const DataFolder& folder,
                                                              const RocksOptions& options) {
  auto reader = std::make_unique<SalvageReader>();
  RETURN_IF_ERROR(reader->Open(folder, options));
  return reader;
}

}  // namespace roundel::store
