#include "node/store/rocks_store.h"

#include <rocksdb/perf_context.h>
#include <rocksdb/snapshot.h>

#include <optional>
#include <random>
#include <utility>

#include "base/id.h"
#include "node/store/database.h"
#include "node/store/encryptor.h"
#include "node/store/prefetcher.h"
#include "node/store/range.h"
#include "node/store/reclaimer.h"
#include "node/store/rocks_status.h"
#include "node/store/salvage_reader.h"
#include "node/store/syncer.h"

namespace roundel::store {
namespace {

// Stepping over so many deleted keys takes about as long as reading a page of items.
constexpr uint64_t kTombstonesWorthSweeping = 2048;
// A thread keeps the memory of a batch of this size for its next.
constexpr size_t kKeptBatchBytes = 1 << 20;

// By this thread's cursors, so far.
uint64_t DeletedKeysPassed() { return rocksdb::get_perf_context()->internal_delete_skipped_count; }

bool IsIn(Keyspace keyspace, std::string_view key) {
  return key.starts_with(static_cast<char>(keyspace));
}

class RocksCursor final : public Cursor {
 public:
  // `sweeper`, if there is one, hears of a stretch in which the cursor met many deleted keys.
  RocksCursor(const Database& database, const rocksdb::Snapshot* snapshot, const Range& range,
              Direction direction, Reclaimer* sweeper = nullptr)
      : database_(database),
        sweeper_(sweeper),
        range_(WithinKeyspace(range.begin, range.end)),
        forward_(direction == Direction::kForward) {
    if (range_.begin == range_.end) return;
    rocksdb::ReadOptions options;
    options.snapshot = snapshot;
    options.fill_cache = snapshot == nullptr;
    options.iterate_lower_bound = &begin_;
    options.iterate_upper_bound = &end_;
    iterator_.reset(database.rocks().NewIterator(options, database.FamilyOf(range_.begin)));
    forward_ ? iterator_->SeekToFirst() : iterator_->SeekToLast();
    Settle();
  }

  ~RocksCursor() override {
    if (sweeper_ == nullptr || DeletedKeysPassed() - passed_before_ < kTombstonesWorthSweeping)
      return;
    Range walked = range_;
    if (valid_) (forward_ ? walked.end : walked.begin) = iterator_->key().ToString();
    if (walked.begin != walked.end) sweeper_->AddTombstones(std::move(walked));
  }

  bool valid() const override { return valid_; }
  std::string_view key() const override { return iterator_->key().ToStringView(); }
  std::string_view value() const override { return iterator_->value().ToStringView(); }
  void Next() override {
    forward_ ? iterator_->Next() : iterator_->Prev();
    Settle();
  }

 private:
  // An error must not pass for the end of the range.
  void Settle() {
    valid_ = iterator_->Valid();
    if (!valid_) database_.Require(iterator_->status(), "reading");
  }

  const Database& database_;
  Reclaimer* sweeper_;
  uint64_t passed_before_ = DeletedKeysPassed();
  Range range_;
  rocksdb::Slice begin_ = range_.begin;
  rocksdb::Slice end_ = range_.end;
  bool forward_;
  bool valid_ = false;
  std::unique_ptr<rocksdb::Iterator> iterator_;
};

std::optional<std::string> Lookup(const Database& database, const rocksdb::Snapshot* snapshot,
                                  std::string_view key) {
  rocksdb::ReadOptions options;
  options.snapshot = snapshot;
  std::string value;
  const rocksdb::Status status = database.rocks().Get(options, database.FamilyOf(key), key, &value);
  if (status.IsNotFound()) return std::nullopt;
  database.Require(status, "reading");
  return value;
}

rocksdb::Status AddChange(rocksdb::WriteBatch& batch, rocksdb::ColumnFamilyHandle* family,
                          const Batch::Change& change) {
  if (change.kind == Batch::Kind::kPut) return batch.Put(family, change.key, change.operand);
  if (change.kind == Batch::Kind::kDelete) return batch.Delete(family, change.key);
  const Range range = WithinKeyspace(change.key, change.operand);
  if (range.begin == range.end) return rocksdb::Status::OK();
  return batch.DeleteRange(family, range.begin, range.end);
}

class RocksPin final : public Reader {
 public:
  explicit RocksPin(const Database& database) : database_(database), pin_(&database.rocks()) {}

  std::optional<std::string> Get(std::string_view key) const override {
    return Lookup(database_, snapshot_, key);
  }
  std::unique_ptr<Cursor> Scan(Range range, Direction direction) const override {
    return std::make_unique<RocksCursor>(database_, snapshot_, range, direction);
  }

 private:
  const Database& database_;
  rocksdb::ManagedSnapshot pin_;
  const rocksdb::Snapshot* snapshot_ = pin_.snapshot();
};

class OpenedStore final : public RocksStore {
 public:
  OpenedStore(std::unique_ptr<DataFolder> folder, std::unique_ptr<Database> database)
      : folder_(std::move(folder)),
        database_(std::move(database)),
        syncer_(database_->rocks(), *folder_),
        reclaimer_(*database_),
        prefetcher_(*database_) {}

  void StartEncryptor(const encryption::KeySource& keys, PlainFiles plain) {
    encryptor_.emplace(*database_, *folder_, keys, std::move(plain));
  }

  // Flushing now is cheaper than replaying the log at the next start.
  ~OpenedStore() override {
    rocksdb::FlushOptions options;
    options.allow_write_stall = true;
    for (rocksdb::ColumnFamilyHandle* family : database_->families()) {
      database_->Require(database_->rocks().Flush(options, family), "writing to");
    }
  }

  std::optional<std::string> Get(std::string_view key) const override {
    return Lookup(*database_, nullptr, key);
  }
  std::unique_ptr<Cursor> Scan(Range range, Direction direction) const override {
    Reclaimer* sweeper = IsIn(Keyspace::kItem, range.begin) ? &reclaimer_ : nullptr;
    return std::make_unique<RocksCursor>(*database_, nullptr, range, direction, sweeper);
  }
  std::unique_ptr<Reader> Pin() const override { return std::make_unique<RocksPin>(*database_); }

  void Write(const Batch& batch) override {
    thread_local rocksdb::WriteBatch changes;
    std::vector<Range> deleted;
    Reclaimer::Counts deleted_rows;
    Batch::ForEach(batch.bytes(), [&](const Batch::Change& change) {
      if (change.kind == Batch::Kind::kDeleteRange && !IsIn(Keyspace::kLog, change.key)) {
        deleted.push_back(WithinKeyspace(change.key, change.operand));
      }
      if (change.kind == Batch::Kind::kDelete && IsIn(Keyspace::kItem, change.key)) {
        ++deleted_rows[change.key.substr(0, 1 + sizeof(TableId))];
      }
      Require(AddChange(changes, database_->FamilyOf(change.key), change), "writing to");
    });
    if (changes.Count() > 0) database_->Write(changes);
    if (changes.GetDataSize() > kKeptBatchBytes) changes = rocksdb::WriteBatch();
    changes.Clear();
    if (!deleted_rows.empty()) reclaimer_.AddDeletedRows(deleted_rows);
    for (Range& range : deleted) {
      if (range.begin != range.end) reclaimer_.Add(std::move(range));
    }
  }

  void Sync(Loop& loop, Loop::Work done) override { syncer_.Request(loop, std::move(done)); }

  bool ReadsAreSlow(Instant now) const override { return database_->disk_timer().slow(now); }
  bool IsCached(const Read& read) const override { return prefetcher_.IsCached(read); }
  void Prefetch(const Read& read, Loop& loop, Loop::Work done) override {
    prefetcher_.Prefetch(read, loop, std::move(done));
  }

  uint64_t sequence() const override { return database_->rocks().GetLatestSequenceNumber(); }
  uint32_t format() const override { return folder_->format(); }
  void RaiseFormat(uint32_t format) override {
    Require(folder_->RaiseFormat(format), "writing to");
  }

  bool congested() const override { return database_->congested(); }
  bool flushing() const override { return database_->IsFlushing(); }
  bool nearly_full() const override { return folder_->NearlyFull(); }
  EncryptionState encryption() const override {
    return encryptor_ ? encryptor_->state() : EncryptionState();
  }
  void LendCache(uint64_t bytes) override { database_->LendCache(bytes); }

  std::map<std::string, uint64_t> Statistics() const override {
    using Properties = rocksdb::DB::Properties;
    const auto total = [&](const std::string& property) {
      uint64_t value = 0;
      CHECK(database_->rocks().GetAggregatedIntProperty(property, &value), property);
      return value;
    };
    return {
        // Every family reports the one cache that they share.
        {"block_cache_bytes", total(Properties::kBlockCacheUsage) / database_->families().size()},
        {"compactions", database_->compactions()},
        {"congested", congested()},
        {"full_memtables", total(Properties::kNumImmutableMemTable)},
        {"memtable_bytes", total(Properties::kSizeAllMemTables)},
        {"pending_compaction_bytes", total(Properties::kEstimatePendingCompactionBytes)},
        {"sst_bytes", total(Properties::kLiveSstFilesSize)},
        {"syncs", syncer_.syncs()},
    };
  }

 private:
  std::unique_ptr<DataFolder> folder_;
  std::unique_ptr<Database> database_;
  Syncer syncer_;
  mutable Reclaimer reclaimer_;
  Prefetcher prefetcher_;
  std::optional<Encryptor> encryptor_;
};

absl::Status UnlockFolder(DataFolder& folder, const RocksOptions& options) {
  ASSIGN_OR_RETURN(const encryption::Keys keys, encryption::KeysOf(options.keys));
  return folder.Unlock(keys, options.encrypt_at_any_format);
}

absl::StatusOr<std::unique_ptr<RocksStore>> OpenStore(const std::string& path,
                                                      const RocksOptions& options) {
  ASSIGN_OR_RETURN(auto folder, DataFolder::Open(path, options.file_system));
  RETURN_IF_ERROR(UnlockFolder(*folder, options));
  PlainFiles plain = options.keys ? FindPlainFiles(*folder) : PlainFiles();
  auto database = Database::Open(*folder, options);
  if (absl::IsDataLoss(database.status())) folder->MarkDamaged();
  RETURN_IF_ERROR(database.status());
  if (options.keys) RETURN_IF_ERROR(folder->RaiseFormat(kEncryptedFormat));
  auto store = std::make_unique<OpenedStore>(std::move(folder), *std::move(database));
  if (options.keys) store->StartEncryptor(options.keys, std::move(plain));
  return store;
}

absl::Status CopyData(const DataFolder& folder, const RocksOptions& options,
                      const RocksStore::Copy& copy) {
  ASSIGN_OR_RETURN(const auto from, OpenForSalvage(folder, options));
  RETURN_IF_ERROR(folder.CheckRoomForCopy());
  ASSIGN_OR_RETURN(auto copy_folder, DataFolder::Open(folder.copy_path(), options.file_system));
  copy_folder->ShareKeyOf(folder);
  ASSIGN_OR_RETURN(auto database, Database::Open(*copy_folder, options));
  OpenedStore to(std::move(copy_folder), std::move(database));
  to.RaiseFormat(folder.format());
  return copy(*from, to);
}

}  // namespace

double RocksOptions::RandomScale() {
  std::random_device random;
  return std::uniform_real_distribution(0.75, 1.0)(random);
}

absl::StatusOr<std::unique_ptr<RocksStore>> RocksStore::Open(const std::string& folder,
                                                             const RocksOptions& options) {
  if (options.memory_bytes < kMinMemoryBytes) {
    return Invalid("{} bytes of memory are too few for a node; give it at least {} MiB",
                   options.memory_bytes, kMinMemoryBytes >> 20);
  }
  auto store = OpenStore(folder, options);
  RETURN_IF_ERROR(WithContext(store.status(), fmt::format("cannot use data folder {}", folder)));
  return store;
}

absl::Status RocksStore::Salvage(const std::string& folder, const RocksOptions& options,
                                 const Copy& copy) {
  ASSIGN_OR_RETURN(const auto opened, DataFolder::Open(folder, options.file_system));
  RETURN_IF_ERROR(UnlockFolder(*opened, options));
  absl::Status copied = CopyData(*opened, options, copy);
  if (copied.ok()) return opened->AdoptCopy();
  opened->DiscardCopy();
  return copied;
}

absl::Status RocksStore::SetDataAside(const std::string& folder) {
  ASSIGN_OR_RETURN(const auto opened, DataFolder::Open(folder, nullptr));
  return opened->SetDataAside();
}

}  // namespace roundel::store
