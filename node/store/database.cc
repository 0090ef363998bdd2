#include "node/store/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/file_system.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/sst_file_manager.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/resources.h"
#include "base/threads.h"
#include "node/store/manifest.h"
#include "node/store/rocks_compat.h"
#include "node/store/rocks_log.h"
#include "node/store/rocks_status.h"
#include "node/store/store.h"
#include "node/store/tree_memtable.h"
#include "node/store/wal.h"
#include "node/store/wal_packing.h"

namespace roundel::store {
namespace {

// Indexes into the layout.
enum Family : uint8_t { kRestFamily, kItemFamily, kLogFamily };

// Release 0.1.0 would take a packed log for a torn one.
constexpr uint32_t kPackedWalFormat = 2;

// For each of these RocksDB holds writes back at the limit, and we report congestion at the
// warning.
struct Threshold {
  uint64_t warning;
  uint64_t limit;
};
constexpr Threshold kFullMemtables = {.warning = 2, .limit = 3};
constexpr Threshold kLevel0Files = {.warning = 24, .limit = 32};
constexpr Threshold kCompactionDebt = {.warning = uint64_t{48} << 30, .limit = uint64_t{64} << 30};

// Deletes dead files a little at a time. A flush ends up to a quarter of the memory's worth of
// logs, and a disk that is told to discard all that at once keeps syncs waiting for tenths of a
// second.
class Trash {
 public:
  // Files that die while about `most_bytes` are waiting are deleted at once.
  Trash(rocksdb::Env& env, uint64_t most_bytes)
      : files_(rocksdb::NewSstFileManager(&env, MakeRocksLog(), /*trash_dir=*/"", kBytesPerSecond,
                                          /*delete_existing_trash=*/true, /*status=*/nullptr,
                                          /*max_trash_db_ratio=*/0, kStepBytes)),
        most_bytes_(static_cast<double>(most_bytes)) {}

  const std::shared_ptr<rocksdb::SstFileManager>& manager() const { return files_; }

  // RocksDB takes the bound as a share of the tables' size, so call this whenever that changes.
  void RenewBound(bool nearly_full) {
    const double bound = nearly_full ? 0 : most_bytes_;
    files_->SetMaxTrashDBRatio(bound / static_cast<double>(files_->GetTotalSize() + 1));
  }

 private:
  static constexpr int64_t kBytesPerSecond = 48 << 20;
  static constexpr uint64_t kStepBytes = 2 << 20;

  std::shared_ptr<rocksdb::SstFileManager> files_;
  double most_bytes_;
};

uint64_t Scaled(uint64_t bytes, const RocksOptions& sizes) {
  return static_cast<uint64_t>(static_cast<double>(bytes) * sizes.memtable_scale);
}

std::shared_ptr<rocksdb::FileSystem> WrappedFiles(const DataFolder& folder,
                                                  const RocksOptions& sizes,
                                                  const FaultHandler& on_fault) {
  const WalPacking packing{.allowed = [&folder] { return folder.format() >= kPackedWalFormat; },
                           .window = std::min<size_t>(sizes.memory_bytes / 128, kMaxPackingWindow)};
  return CheckReads(KeepManifestPortable(HoldWalUntilSync(folder.database_files(), packing)),
                    on_fault);
}

rocksdb::DBOptions DatabaseOptions(rocksdb::Env& env, uint64_t scaled_bytes) {
  rocksdb::DBOptions options;
  options.env = &env;
  // Stops at any damage. Whether it is a torn tail or a loss is for Replay to say.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kPointInTimeRecovery;
  options.max_total_wal_size = scaled_bytes / 4;
  options.allow_fallocate = false;
  options.allow_concurrent_memtable_write = false;  // See TreeMemtables.
  // A table is written back as it grows, so that a sync of the log does not wait behind all of it.
  options.bytes_per_sync = 1 << 20;
  // Otherwise a loop that drops a cursor may be the one to delete files.
  options.avoid_unnecessary_blocking_io = true;
  options.max_background_jobs = static_cast<int>(std::clamp<size_t>(UsableCores(), 2, 8));
  options.max_open_files = 512;
  options.max_file_opening_threads = 1;  // See Faults.
  // The proof of a replay needs the edits of the last start until every family has been flushed.
  // So this must be far more than the list of all files, with which a MANIFEST begins.
  options.max_manifest_file_size = 256 << 20;
  options.info_log = MakeRocksLog();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

rocksdb::ColumnFamilyOptions FamilyOptions(Family family, uint64_t memtable_bytes,
                                           const std::shared_ptr<rocksdb::Cache>& cache,
                                           const FaultHandler& on_fault) {
  rocksdb::ColumnFamilyOptions options;
  options.write_buffer_size = memtable_bytes;
  options.max_write_buffer_number = kFullMemtables.limit;
  options.level0_slowdown_writes_trigger = kLevel0Files.limit;
  options.level0_stop_writes_trigger = 2 * kLevel0Files.limit;
  options.soft_pending_compaction_bytes_limit = kCompactionDebt.limit;
  options.level_compaction_dynamic_level_bytes = true;
  options.max_bytes_for_level_base = 4 * memtable_bytes;
  options.target_file_size_base = std::min<uint64_t>(memtable_bytes, 64 << 20);
  options.compression = rocksdb::kNoCompression;
  options.memtable_factory =
      TreeMemtables({.lookups = family != kLogFamily, .cursors = family == kItemFamily});

  rocksdb::BlockBasedTableOptions table;
  table.block_cache = cache;
  table.block_size = 8 << 10;
  table.cache_index_and_filter_blocks = true;
  table.pin_l0_filter_and_index_blocks_in_cache = true;
  table.checksum = rocksdb::kCRC32c;  // See fast_crc.h.
  table.format_version = kTableFormatVersion;

  if (family != kLogFamily) {
    // Most reads miss: they ask after a new item, or whether a request was seen before.
    table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    // The first two levels are soon written again. The last entry stands for all further levels.
    options.compression_per_level = {rocksdb::kNoCompression, rocksdb::kNoCompression,
                                     rocksdb::kLZ4Compression};
  }
  options.table_factory = CheckTableOpens(
      std::shared_ptr<rocksdb::TableFactory>(rocksdb::NewBlockBasedTableFactory(table)), on_fault);
  return options;
}

// The cache takes 12/32 of the memory, and memtables at most 15/32, when every family has three
// full. The rest is the node's, for its queues.
std::vector<rocksdb::ColumnFamilyDescriptor> Families(const RocksOptions& sizes,
                                                      const std::shared_ptr<rocksdb::Cache>& cache,
                                                      const FaultHandler& on_fault) {
  // The log needs only enough for its entries to die in, and memory that is reused soon is faster.
  const uint64_t log_bytes = Scaled(std::min<uint64_t>(sizes.memory_bytes / 16, 16 << 20), sizes);
  // A cursor may have to sort all of this one, which holds up writes.
  const uint64_t rest_bytes = Scaled(std::min<uint64_t>(sizes.memory_bytes / 32, 32 << 20), sizes);
  const uint64_t item_bytes = Scaled(sizes.memory_bytes / 16, sizes);
  return {
      {rocksdb::kDefaultColumnFamilyName, FamilyOptions(kRestFamily, rest_bytes, cache, on_fault)},
      {"items", FamilyOptions(kItemFamily, item_bytes, cache, on_fault)},
      {"log", FamilyOptions(kLogFamily, log_bytes, cache, on_fault)}};
}

uint64_t FullMemtables(rocksdb::DB& rocks, rocksdb::ColumnFamilyHandle* family) {
  uint64_t count = 0;
  CHECK(rocks.GetIntProperty(family, rocksdb::DB::Properties::kNumImmutableMemTable, &count),
        "RocksDB lacks a property");
  return count;
}

bool IsCongested(rocksdb::DB& rocks, rocksdb::ColumnFamilyHandle* family) {
  using Properties = rocksdb::DB::Properties;
  uint64_t debt = 0;
  std::string level0_files;
  CHECK(rocks.GetIntProperty(family, Properties::kEstimatePendingCompactionBytes, &debt) &&
            rocks.GetProperty(family, Properties::kNumFilesAtLevelPrefix + "0", &level0_files),
        "RocksDB lacks a property");
  return FullMemtables(rocks, family) >= kFullMemtables.warning ||
         debt >= kCompactionDebt.warning || std::stoull(level0_files) >= kLevel0Files.warning;
}

// Before 8.7, RocksDB may overlook that more compaction is due until the next flush. While we
// report congestion there is none. This names no file, but makes it look again.
void RecheckCompactions(rocksdb::DB& rocks, rocksdb::ColumnFamilyHandle* family) {
  const rocksdb::Slice no_key;
  rocks.SuggestCompactRange(family, &no_key, &no_key).PermitUncheckedError();
}

}  // namespace

// Measures congestion whenever it may have changed, so that asking costs one load.
class Database::Watcher final : public rocksdb::EventListener {
 public:
  Watcher(const DataFolder& folder, Faults& faults, Trash trash)
      : folder_(folder), faults_(faults), trash_(std::move(trash)) {}

  bool congested() const { return congested_; }
  uint64_t compactions() const { return compactions_; }

  void Watch(const Database* database) {
    {
      const std::lock_guard lock(mu_);
      database_ = database;
    }
    Measure();
  }

  void AfterWrite() {
    if (sealed_ && sealed_.exchange(false)) Measure();
  }

  // This comes from inside a write, which is no place to call back into RocksDB.
  void OnMemTableSealed(const rocksdb::MemTableInfo& /*info*/) override { sealed_ = true; }
  // These come on the threads that do the work, which must not hold up requests.
  void OnFlushBegin(rocksdb::DB* /*rocks*/, const rocksdb::FlushJobInfo& /*info*/) override {
    GiveWay(5);
  }
  void OnCompactionBegin(rocksdb::DB* /*rocks*/,
                         const rocksdb::CompactionJobInfo& /*info*/) override {
    GiveWay(10);
    DiskTimer::IgnoreThisThread();
  }
  void OnFlushCompleted(rocksdb::DB* /*rocks*/, const rocksdb::FlushJobInfo& /*info*/) override {
    Measure();
  }
  void OnCompactionCompleted(rocksdb::DB* /*rocks*/,
                             const rocksdb::CompactionJobInfo& /*info*/) override {
    ++compactions_;
    Measure();
    const std::lock_guard lock(mu_);
    if (database_ == nullptr || !congested_) return;
    for (auto* family : database_->families()) RecheckCompactions(database_->rocks(), family);
  }
  void OnBackgroundError(rocksdb::BackgroundErrorReason /*reason*/,
                         rocksdb::Status* error) override {
    faults_.Report(FromRocks(*error), "writing to");
  }

 private:
  void Measure() {
    const std::lock_guard lock(mu_);
    if (database_ == nullptr) return;
    trash_.RenewBound(folder_.NearlyFull());
    congested_ = std::ranges::any_of(database_->families(), [&](auto* family) {
      return IsCongested(database_->rocks(), family);
    });
  }

  const DataFolder& folder_;
  Faults& faults_;
  Trash trash_;
  std::mutex mu_;                       // Comes before RocksDB's own.
  const Database* database_ = nullptr;  // Guarded by mu_.
  std::atomic<bool> sealed_ = false;
  std::atomic<bool> congested_ = false;
  std::atomic<uint64_t> compactions_ = 0;
};

Database::Database(const DataFolder& folder, const RocksOptions& settings,
                   const FaultHandler& on_failed_read)
    : env_(rocksdb::NewCompositeEnv(
          disk_timer_.Watch(WrappedFiles(folder, settings, on_failed_read)))),
      options_(DatabaseOptions(*env_, Scaled(settings.memory_bytes, settings))),
      cache_bytes_(settings.memory_bytes / 8 * 3),
      cache_(rocksdb::NewLRUCache(cache_bytes_, /*num_shard_bits=*/4)),
      layout_(Families(settings, cache_, on_failed_read)) {
  options_.wal_filter = &replay_;
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(DataFolder& folder,
                                                         const RocksOptions& settings) {
  RETURN_IF_ERROR(folder.CheckUnmarked());
  ASSIGN_OR_RETURN(const std::optional<uint64_t> synced, folder.ReadSynced());
  const auto faults = std::make_shared<Faults>(folder, settings.on_fault);
  std::unique_ptr<Database> self(new Database(
      folder, settings, [faults](const absl::Status& fault) { faults->Report(fault, "reading"); }));
  self->faults_ = faults;
  const std::string path = folder.database_path();
  if (synced) {
    ASSIGN_OR_RETURN(self->replay_,
                     Replay::Prove(*self->env_, path, self->layout_.size(), *synced));
  }

  const Trash trash(*self->env_, std::min<uint64_t>(settings.memory_bytes / 2, 512 << 20));
  self->watcher_ = std::make_shared<Watcher>(folder, *faults, trash);
  rocksdb::DBOptions options = self->options_;
  options.sst_file_manager = trash.manager();
  options.create_if_missing = !synced;
  options.create_missing_column_families = !synced;
  options.listeners = {self->watcher_};
  const rocksdb::Status opened =
      OpenRocks(OpenMode::kReadWrite, options, path, self->layout_, self->families_, self->rocks_);
  RETURN_IF_ERROR(faults->EndOpening());
  RETURN_IF_ERROR(FromRocks(opened));
  RETURN_IF_ERROR(self->replay_.CheckFinished());
  self->watcher_->Watch(self.get());
  // Recovery has flushed all that it replayed.
  RETURN_IF_ERROR(folder.ResetSynced(self->rocks_->GetLatestSequenceNumber()));
  return self;
}

absl::StatusOr<std::unique_ptr<Database>> Database::OpenReadOnly(
    const DataFolder& folder, const RocksOptions& settings, const FaultHandler& on_failed_read) {
  ASSIGN_OR_RETURN(const std::optional<uint64_t> synced, folder.ReadSynced());
  if (!synced) return Damaged("it holds no data");
  std::unique_ptr<Database> self(new Database(folder, settings, on_failed_read));
  const std::string path = folder.database_path();
  ASSIGN_OR_RETURN(self->replay_, Replay::Prove(*self->env_, path, self->layout_.size(), *synced));
  rocksdb::DBOptions options = self->options_;
  options.paranoid_checks = false;  // A table file that does not open fails when it is needed.
  RETURN_IF_ERROR(FromRead(
      OpenRocks(OpenMode::kReadOnly, options, path, self->layout_, self->families_, self->rocks_)));
  RETURN_IF_ERROR(self->replay_.CheckFinished());
  return self;
}

Database::~Database() {
  if (watcher_) watcher_->Watch(nullptr);
  for (rocksdb::ColumnFamilyHandle* family : families_) delete family;
  rocks_.reset();
}

rocksdb::ColumnFamilyHandle* Database::FamilyOf(std::string_view key) const {
  CHECK(!key.empty(), "a key is in no keyspace");
  const auto keyspace = static_cast<Keyspace>(key.front());
  if (keyspace == Keyspace::kItem) return families_[kItemFamily];
  return families_[keyspace == Keyspace::kLog ? kLogFamily : kRestFamily];
}

void Database::Require(const rocksdb::Status& status, std::string_view attempt) const {
  if (!status.ok()) [[unlikely]] {
    faults_->Report(FromRocks(status), attempt);
  }
}

void Database::Write(rocksdb::WriteBatch& batch) {
  // It is not synced here. The Syncer does that, on its own thread and for many writes at once.
  Require(rocks_->Write({}, &batch), "writing to");
  watcher_->AfterWrite();
}

bool Database::IsFlushing(std::string_view key) const {
  return FullMemtables(*rocks_, FamilyOf(key)) > 0;
}

bool Database::IsFlushing() const {
  return std::ranges::any_of(families_,
                             [&](auto* family) { return FullMemtables(*rocks_, family) > 0; });
}

void Database::Compact(const Range& range, rocksdb::BottommostLevelCompaction last_level,
                       std::atomic<bool>& cancelled) const {
  const rocksdb::Range keys(range.begin, range.end);
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.allow_write_stall = true;
  options.bottommost_level_compaction = last_level;
  options.canceled = &cancelled;
  // A failure of the disk reaches the listener.
  rocks_->CompactRange(options, FamilyOf(range.begin), &keys.start, &keys.limit)
      .PermitUncheckedError();
}

bool Database::congested() const { return watcher_->congested(); }

void Database::LendCache(uint64_t bytes) {
  cache_->SetCapacity(cache_bytes_ - std::min(bytes, cache_bytes_));
}

uint64_t Database::compactions() const { return watcher_->compactions(); }

}  // namespace roundel::store
