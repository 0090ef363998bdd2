#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "node/store/rocks_store.h"

namespace roundel::store {

// Runs on the test's thread when told to. Its clock jumps to the next timer.
class ManualLoop final : public Loop {
 public:
  Instant Now() const override { return now_; }
  WallTime WallClock() const override { return {}; }
  uint64_t Random() override { return 0; }
  void Post(Work work) override {
    const std::lock_guard lock(mu_);
    posted_.push_back(std::move(work));
    nonempty_.notify_one();
  }
  void Defer(Work work) override { Post(std::move(work)); }
  void After(Duration delay, Work work) override { timers_.emplace(now_ + delay, std::move(work)); }

  template <typename Condition>
  void RunUntil(Condition holds) {
    while (!holds()) Take()();
  }

 private:
  Work Take() {
    std::unique_lock lock(mu_);
    if (posted_.empty() && !timers_.empty()) {
      auto timer = timers_.extract(timers_.begin());
      now_ = timer.key();
      return std::move(timer.mapped());
    }
    nonempty_.wait(lock, [this] { return !posted_.empty(); });
    Work work = std::move(posted_.front());
    posted_.pop_front();
    return work;
  }

  Instant now_;
  std::multimap<Instant, Work> timers_;
  std::mutex mu_;
  std::condition_variable nonempty_;
  std::deque<Work> posted_;
};

// An empty folder for one test. A death test's child finds the same one, so the parent removes it.
class TestFolder {
 public:
  TestFolder() {
    setenv("STORE_TEST_ID", std::to_string(getpid()).c_str(), /*replace=*/0);
    path_ = testing::TempDir() + "roundel-store-" + getenv("STORE_TEST_ID");
    std::filesystem::remove_all(path_);
    std::filesystem::create_directory(path_);
  }
  ~TestFolder() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// Set STORE_TEST_SEED to try other histories.
inline std::mt19937_64 SeededRandom() {
  const char* given = getenv("STORE_TEST_SEED");
  return std::mt19937_64(given != nullptr ? std::stoull(given) : 1);
}

// With none, the options stay as they are.
inline RocksOptions WithKeys(RocksOptions options, const encryption::Keys& keys) {
  if (!keys.empty()) options.keys = [keys] { return keys; };
  return options;
}

// With the least memory, and so the smallest memtables.
inline absl::StatusOr<std::unique_ptr<RocksStore>> OpenSmall(
    const std::string& folder, std::shared_ptr<rocksdb::FileSystem> files = nullptr,
    const encryption::Keys& keys = {}) {
  const RocksOptions options{
      .memory_bytes = kMinMemoryBytes, .memtable_scale = 1, .file_system = std::move(files)};
  return RocksStore::Open(folder, WithKeys(options, keys));
}

inline void Put(Store& store, std::string_view key, std::string_view value) {
  Batch batch;
  batch.Put(key, value);
  store.Write(batch);
}

inline void AwaitSync(Store& store) {
  ManualLoop loop;
  bool synced = false;
  store.Sync(loop, [&] { synced = true; });
  loop.RunUntil([&] { return synced; });
}

inline std::string Numbered(std::string prefix, uint64_t number) {
  AppendFixed64(prefix, number);
  return prefix;
}

using Rows = std::vector<std::pair<std::string, std::string>>;

inline Rows RowsOf(Cursor& cursor) {
  Rows rows;
  for (; cursor.valid(); cursor.Next()) rows.emplace_back(cursor.key(), cursor.value());
  return rows;
}

inline constexpr std::string_view kKeyspaces = "ilnprs";

inline Rows AllRows(const Reader& reader) {
  Rows rows;
  for (const char keyspace : kKeyspaces) {
    const std::string prefix(1, keyspace);
    Rows part = RowsOf(*reader.Scan({prefix, PrefixEnd(prefix)}, Direction::kForward));
    std::ranges::move(part, std::back_inserter(rows));
  }
  return rows;
}

}  // namespace roundel::store
