// Folders with a history, and ways to damage them.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "base/status.h"
#include "node/store/memory_store.h"
#include "tests/store/fragile_disk.h"
#include "tests/store/support.h"

namespace roundel::store {

inline std::string ReadWholeFile(const std::string& path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

// With memtables and table files of 64 KiB, so that a little data fills several levels and logs.
// The disk makes no real syncs.
inline RocksOptions TinyOptions(std::shared_ptr<rocksdb::FileSystem> files = nullptr) {
  return {.memory_bytes = kMinMemoryBytes,
          .memtable_scale = 1.0 / 64,
          .file_system = files ? std::move(files) : std::make_shared<FragileDisk>()};
}

// A folder as a process left it.
struct LeftFolder {
  // In the order of their numbers.
  std::vector<std::string> Named(std::string_view part) const {
    std::vector<std::string> paths;
    for (const auto& [path, bytes] : files) {
      if (path.find(part) != std::string::npos && !path.ends_with(".trash")) paths.push_back(path);
    }
    return paths;
  }

  FragileDisk::Image files;
  Rows rows;
};

// Writes, overwrites and deletes rows in every family, and can say at any moment what a killed
// process would leave.
class History {
 public:
  explicit History(std::string path, encryption::Keys keys = {})
      : path_(std::move(path)), keys_(std::move(keys)) {
    Open();
  }

  void Open() { store_ = RocksStore::Open(path_, WithKeys(TinyOptions(disk_), keys_)).value(); }
  void Close() { store_.reset(); }
  // Its logs are then packed.
  void RaiseFormat() { store_->RaiseFormat(kNewestFormat); }
  void AwaitCompactions() { AwaitNone("pending_compaction_bytes"); }

  // Mostly to items, so that the other families keep old logs alive.
  void Write(int batches) {
    for (int left = batches; left > 0; --left) {
      Batch batch;
      const uint64_t row = random_() % 600;
      batch.Put(Numbered("i", row), Noise(1000));
      if (left % 5 == 0) batch.Delete(Numbered("i", random_() % 600));
      if (left % 90 == 0) batch.DeleteRange(Numbered("i", row), Numbered("i", row + 20));
      if (left % 7 == 0) batch.Put(Numbered("l", row % 30), Noise(100));
      if (left % 11 == 0) batch.Put(Numbered("p", row % 30), Noise(100));
      model_.Write(batch);
      store_->Write(batch);
    }
    AwaitSync(*store_);
  }

  LeftFolder Left() {
    LeftFolder left{disk_->SyncedImage(), AllRows(model_)};
    std::erase_if(left.files, [](const auto& file) { return file.first.ends_with(".trash"); });
    // The page cache outlives a process.
    left.files[path_ + "/SYNCED"] = ReadWholeFile(path_ + "/SYNCED");
    left.files[path_ + "/LOCK"] = left.files[path_ + "/rocksdb/LOCK"] = "";
    // A log's zeros take long to copy, and a few do as well.
    for (auto& [path, bytes] : left.files) {
      const size_t end = bytes.find_last_not_of('\0') + 100;
      if (FragileDisk::IsWal(path) && end < bytes.size()) bytes.resize(end);
    }
    return left;
  }

  // Writes on until a start would need so many logs.
  LeftFolder LeftWithLogs(size_t logs) {
    while (true) {
      Write(20);
      AwaitNone("full_memtables");
      LeftFolder left = Left();
      const auto is_kept = [](const std::string& log) { return std::filesystem::exists(log); };
      std::vector<std::string> names = left.Named(".log");
      if (names.size() >= logs && std::ranges::all_of(names, is_kept)) return left;
    }
  }

 private:
  void AwaitNone(const std::string& statistic) {
    while (store_->Statistics().at(statistic) > 0) std::this_thread::sleep_for(1ms);
  }

  std::string Noise(size_t size) {
    std::string bytes;
    while (bytes.size() < size) AppendFixed64(bytes, random_());
    return bytes;
  }

  std::string path_;
  encryption::Keys keys_;
  std::mt19937_64 random_ = SeededRandom();
  std::shared_ptr<FragileDisk> disk_ = std::make_shared<FragileDisk>();
  MemoryStore model_;
  std::unique_ptr<Store> store_;
};

// Keeps the first fault of a store that would otherwise end the process.
class FirstFault {
 public:
  RocksOptions HeardIn(RocksOptions options) {
    options.on_fault = [this](const absl::Status& fault) {
      const std::lock_guard lock(mu_);
      first_.Update(fault);
    };
    return options;
  }

  absl::Status status() const {
    const std::lock_guard lock(mu_);
    return first_;
  }

 private:
  mutable std::mutex mu_;
  absl::Status first_;
};

// Opens a folder and reads all of it in each way. Returns the first fault, or an Internal error if
// an answer before that was not `expected`.
inline absl::Status ReadExactly(const std::string& path, const Rows& expected,
                                const RocksOptions& options = TinyOptions()) {
  FirstFault fault;
  ASSIGN_OR_RETURN(const auto store, RocksStore::Open(path, fault.HeardIn(options)));
  const auto judge = [&](bool right, const char* way) {
    RETURN_IF_ERROR(fault.status());
    return right ? absl::OkStatus() : absl::InternalError(fmt::format("{} was wrong", way));
  };
  // A pin fills no cache, so the later reads go to the files too.
  RETURN_IF_ERROR(judge(AllRows(*store->Pin()) == expected, "a scan"));
  auto next = expected.rend();
  for (const auto& row : expected) next -= row.first.starts_with('i') ? 1 : 0;
  for (auto row = store->Scan({"i", "j"}, Direction::kBackward); row->valid(); row->Next()) {
    RETURN_IF_ERROR(
        judge(next != expected.rend() && row->key() == next->first && row->value() == next->second,
              "a backward scan"));
    ++next;
  }
  RETURN_IF_ERROR(judge(next == expected.rend(), "the end of a backward scan"));
  for (size_t at = 0; at < expected.size(); at += 16) {
    RETURN_IF_ERROR(judge(store->Get(expected[at].first) == expected[at].second, "a lookup"));
  }
  return absl::OkStatus();
}

// Twelve ranges of items, and the other two families.
inline std::vector<Range> SalvageRanges() {
  std::vector<Range> ranges;
  for (uint64_t row = 0; row < 600; row += 50) {
    ranges.push_back({Numbered("i", row), Numbered("i", row + 50)});
  }
  ranges.push_back({"l", "m"});
  ranges.push_back({"p", "q"});
  return ranges;
}

// Returns the rows of those ranges that read whole, and expects each answer to be exact.
inline Rows ReadWhatIsWhole(const DamagedReader& from, const Rows& expected) {
  Rows whole;
  for (const Range& range : SalvageRanges()) {
    const auto begin =
        std::ranges::lower_bound(expected, range.begin, {}, &Rows::value_type::first);
    const auto end = std::ranges::lower_bound(expected, range.end, {}, &Rows::value_type::first);
    auto next = begin;
    const absl::Status status = from.ForEach(range, [&](auto key, auto value) {
      ASSERT_TRUE(next != end && next->first == key && next->second == value) << "a wrong row";
      ++next;
    });
    EXPECT_TRUE(status.ok() ? next == end : absl::IsDataLoss(status)) << status;
    if (status.ok()) whole.insert(whole.end(), begin, end);
    if (begin == end) continue;
    const auto value = from.Get(begin->first);
    EXPECT_TRUE(value.ok() ? *value == begin->second : absl::IsDataLoss(value.status()));
  }
  return whole;
}

}  // namespace roundel::store
