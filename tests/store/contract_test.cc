// What every Store promises.
#include <gmock/gmock.h>
#include <rocksdb/perf_context.h>

#include <numeric>
#include <thread>

#include "node/store/memory_store.h"
#include "tests/net/await.h"
#include "tests/store/support.h"

namespace roundel::store {
namespace {

using testing::ElementsAre;
using testing::Pair;

class StoreContract : public testing::TestWithParam<std::string> {
 protected:
  StoreContract() { Restart(); }

  void Restart() {
    if (GetParam() == "Rocks") {
      store_.reset();
      store_ = OpenSmall(folder_ / "data").value();
    } else if (store_) {
      AwaitSync(*store_);
      EXPECT_EQ(dynamic_cast<MemoryStore&>(*store_).Crash(0), 0);
    } else {
      store_ = std::make_unique<MemoryStore>();
    }
  }

  TestFolder folder_;
  ManualLoop loop_;
  std::unique_ptr<Store> store_;
};

INSTANTIATE_TEST_SUITE_P(Stores, StoreContract, testing::Values("Memory", "Rocks"),
                         [](const auto& test) { return test.param; });

TEST(MemoryStore, AForkGoesItsOwnWayInTheSameRoom) {
  MemoryStore store;
  store.set_room(2000);
  Batch first;
  first.Put("ia", std::string(1000, 'a'));
  store.Write(first);
  const std::unique_ptr<MemoryStore> fork = store.Fork();
  EXPECT_EQ(fork->sequence(), store.sequence());

  Batch second;
  second.Put("ib", std::string(1000, 'b'));
  fork->Write(second);
  EXPECT_TRUE(fork->nearly_full());
  EXPECT_FALSE(store.nearly_full());
  EXPECT_EQ(store.Get("ib"), std::nullopt);

  Batch deletion;
  deletion.Delete("ia");
  fork->Write(deletion);
  EXPECT_FALSE(fork->nearly_full());
  EXPECT_NE(store.Get("ia"), std::nullopt);
}

TEST_P(StoreContract, AppliesABatchInOrder) {
  Batch batch;
  batch.Put("ia", "gone");
  batch.Put("ib", "gone");
  batch.Put("ic", "");
  batch.DeleteRange("ia", "ic");
  batch.Put("ib", "again");
  batch.Put("ra", "gone");
  batch.Delete("ra");
  store_->Write(batch);
  store_->Write({});
  EXPECT_THAT(AllRows(*store_), ElementsAre(Pair("ib", "again"), Pair("ic", "")));
  EXPECT_EQ(store_->Get("ic"), "");
  EXPECT_EQ(store_->Get("ia"), std::nullopt);
  EXPECT_FALSE(store_->congested());
  EXPECT_FALSE(store_->Statistics().empty());
}

TEST_P(StoreContract, KeepsARangeWithinTheKeyspaceOfItsBeginning) {
  for (const char* key : {"na", "pa", "ra"}) Put(*store_, key, "");
  EXPECT_THAT(RowsOf(*store_->Scan({"n", "z"}, Direction::kBackward)), ElementsAre(Pair("na", "")));
  Batch batch;
  batch.DeleteRange("p", "z");
  store_->Write(batch);
  EXPECT_THAT(AllRows(*store_), ElementsAre(Pair("na", ""), Pair("ra", "")));
}

TEST_P(StoreContract, AnswersSyncsInOrderAndNeverFromInsideTheCall) {
  std::vector<int> expected(200);
  std::iota(expected.begin(), expected.end(), 0);
  std::vector<int> answered;
  for (const int i : expected) {
    if (i % 3 == 1) Put(*store_, "ra", std::to_string(i));
    store_->Sync(loop_, [&, i] { answered.push_back(i); });
  }
  EXPECT_THAT(answered, testing::IsEmpty());
  loop_.RunUntil([&] { return answered.size() == expected.size(); });
  EXPECT_EQ(answered, expected);
}

// A std::map that takes random changes and checks random reads.
class Model {
 public:
  explicit Model(std::mt19937_64& random) : random_(&random) {}

  void Change(Batch& batch) {
    const Range range = AnyRange();
    const uint64_t choice = Below(20);
    if (choice == 0) {
      batch.DeleteRange(range.begin, range.end);
      std::erase_if(rows_, [&](const auto& row) { return Holds(range, row.first); });
    } else if (choice < 5) {
      batch.Delete(range.begin);
      rows_.erase(range.begin);
    } else {
      batch.Put(range.begin, rows_[range.begin] = std::to_string(Below(1000)));
    }
  }

  void Check(const Reader& reader) {
    const Range range = AnyRange();
    const auto found = rows_.find(range.begin);
    EXPECT_EQ(reader.Get(range.begin),
              found == rows_.end() ? std::nullopt : std::optional(found->second));
    Rows rows = In(range);
    EXPECT_EQ(RowsOf(*reader.Scan(range, Direction::kForward)), rows);
    std::ranges::reverse(rows);
    EXPECT_EQ(RowsOf(*reader.Scan(range, Direction::kBackward)), rows);
  }

  Rows In(const Range& range) const {
    Rows rows;
    for (const auto& row : rows_) {
      if (Holds(range, row.first)) rows.emplace_back(row);
    }
    return rows;
  }

  // As often empty or inverted as not.
  Range AnyRange() {
    const char keyspace = kKeyspaces[Below(kKeyspaces.size())];
    return {AnyKey(keyspace), AnyKey(keyspace)};
  }

 private:
  static bool Holds(const Range& range, const std::string& key) {
    return range.begin <= key && key < range.end;
  }
  uint64_t Below(uint64_t bound) { return (*random_)() % bound; }
  std::string AnyKey(char keyspace) {
    // The long ones differ around the end of what a memtable's tree holds of a key.
    std::string key(Below(2) == 0 ? 1 : 30, keyspace);
    for (uint64_t left = Below(4); left > 0; --left) key += "\0a\x80\xff"[Below(4)];
    return key;
  }

  std::mt19937_64* random_;
  std::map<std::string, std::string> rows_;
};

TEST_P(StoreContract, AgreesWithAMapAndHoldsPinsAndCursorsStill) {
  std::mt19937_64 random = SeededRandom();
  Model model(random);
  for (int life = 0; life < 10 && !HasFailure(); ++life, Restart()) {
    EXPECT_EQ(AllRows(*store_), model.In({"a", "z"}));
    for (int round = 0; round < 10; ++round) {
      Model past = model;
      const std::unique_ptr<Reader> pin = store_->Pin();
      const Range range = model.AnyRange();
      const std::unique_ptr<Cursor> cursor = store_->Scan(range, Direction::kForward);
      for (int step = 0; step < 15; ++step) {
        Batch batch;
        for (uint64_t left = random() % 6; left > 0; --left) model.Change(batch);
        store_->Write(batch);
        model.Check(*store_);
        past.Check(*pin);
      }
      EXPECT_EQ(RowsOf(*cursor), past.In(range));
    }
  }
}

TEST_P(StoreContract, ACursorPassesOverWhatIsWrittenWhileItMoves) {
  constexpr uint64_t kRows = 3000;
  for (uint64_t n = 0; n < kRows; ++n) Put(*store_, Numbered("i", 2 * n), "old");
  for (const Direction direction : {Direction::kForward, Direction::kBackward}) {
    const Rows before = RowsOf(*store_->Scan({"i", "j"}, direction));
    const std::unique_ptr<Cursor> cursor = store_->Scan({"i", "j"}, direction);
    std::mt19937_64 random = SeededRandom();
    Rows seen;
    for (; cursor->valid(); cursor->Next()) {
      seen.emplace_back(cursor->key(), cursor->value());
      Put(*store_, Numbered("i", random() % (2 * kRows)), std::to_string(random()));
    }
    EXPECT_EQ(seen, before);
  }
}

// Only a flush or a cursor sorts these keyspaces' memtables, and by then they are large.
TEST(RocksStore, RowsThatNoCursorHasSeenAreFoundBeforeAndAfterFlushes) {
  const TestFolder folder;
  const std::unique_ptr<Store> store = OpenSmall(folder / "data").value();
  std::mt19937_64 random = SeededRandom();
  std::map<std::string, std::string> rows;
  const auto any_key = [&] {
    return Numbered(std::string(30, "lp"[random() % 2]), random() % 999);
  };
  for (int step = 0; step < 30'000; ++step) {
    const std::string key = any_key();
    Put(*store, key, rows[key] = std::string(300, 'v') + std::to_string(step));
    if (const auto row = rows.lower_bound(any_key()); row != rows.end() && row->first[0] == 'p') {
      ASSERT_EQ(store->Get(row->first), row->second);
    }
  }
  EXPECT_TRUE(net::Eventually([&] { return store->Statistics().at("sst_bytes") > 0; }));
  EXPECT_EQ(AllRows(*store), Rows(rows.begin(), rows.end()));
}

TEST(RocksStore, GivesBackTheSpaceOfATableThatIsDeletedRowByRow) {
  constexpr uint64_t kRows = 5000;
  const TestFolder folder;
  std::unique_ptr<Store> store = OpenSmall(folder / "data").value();
  Batch puts;
  Batch deletions;
  std::mt19937_64 random(1);
  for (uint64_t n = 0; n < kRows; ++n) {
    std::string value(512, 0);
    for (char& byte : value) byte = static_cast<char>(random());
    puts.Put(Numbered("itable_id", n), value);
    deletions.Delete(Numbered("itable_id", n));
  }
  store->Write(puts);
  store.reset();
  store = OpenSmall(folder / "data").value();
  ASSERT_GT(store->Statistics().at("sst_bytes"), kRows * 512);
  store->Write(deletions);
  EXPECT_TRUE(net::Eventually([&] { return store->Statistics().at("sst_bytes") < kRows; }));
}

TEST(RocksStore, DeletedItemsThatCursorsStepOverAreSweptAway) {
  constexpr uint64_t kRows = 10'000;
  for (const Direction direction : {Direction::kForward, Direction::kBackward}) {
    const TestFolder folder;
    const std::unique_ptr<Store> store = OpenSmall(folder / "data").value();
    Batch batch;
    for (uint64_t n = 0; n < kRows; ++n) batch.Put(Numbered("i", n), "value");
    for (uint64_t n = 0; n < kRows; ++n) {
      if (n != kRows / 2) batch.Delete(Numbered("i", n));
    }
    store->Write(batch);
    const auto steps_to_the_survivor = [&] {
      rocksdb::get_perf_context()->Reset();
      EXPECT_EQ(store->Scan({"i", "j"}, direction)->key(), Numbered("i", kRows / 2));
      return rocksdb::get_perf_context()->internal_delete_skipped_count;
    };
    EXPECT_GE(steps_to_the_survivor(), kRows / 2 - 1);
    EXPECT_TRUE(net::Eventually([&] { return steps_to_the_survivor() == 0; }));
    EXPECT_TRUE(net::Eventually([&] { return store->Statistics().at("compactions") > 0; }));
  }
}

TEST(RocksStore, ThreadsReadTheirOwnWritesAmongOthers) {
  const TestFolder folder;
  const std::unique_ptr<Store> store = OpenSmall(folder / "data").value();
  std::vector<std::jthread> threads;
  for (const char* prefix : {"ia", "ib", "ic", "id"}) {
    threads.emplace_back([&store, prefix] {
      for (uint64_t n = 1; n <= 3000; ++n) {
        Put(*store, Numbered(prefix, n), std::string(1000, 'v') + std::to_string(n));
        const auto last = store->Scan({prefix, PrefixEnd(prefix)}, Direction::kBackward);
        ASSERT_TRUE(last->valid());
        ASSERT_EQ(last->key(), Numbered(prefix, n));
        ASSERT_EQ(store->Get(last->key()), last->value());
      }
    });
  }
}

TEST(MemoryStore, ACrashKeepsTheSyncedWritesAndAnyPrefixOfTheRest) {
  std::set<std::string> outcomes;
  for (uint64_t random = 0; random < 8; ++random) {
    MemoryStore store;
    Put(store, "ra", "1");
    AwaitSync(store);
    for (const char* value : {"2", "3", "4"}) Put(store, "ra", value);
    const size_t lost = store.Crash(random);
    EXPECT_EQ(store.Get("ra"), std::to_string(4 - lost));
    EXPECT_EQ(store.Crash(0), 0) << "what survived is on disk";
    outcomes.insert(store.Get("ra").value_or(""));
  }
  EXPECT_THAT(outcomes, ElementsAre("1", "2", "3", "4"));
}

TEST(MemoryStore, ASyncTakesItsTimeAndCoversOnlyEarlierWrites) {
  ManualLoop loop;
  MemoryStore store([] { return 5ms; });
  std::vector<Duration> answered;
  for (const char* value : {"1", "2", "3"}) {
    Put(store, "ra", value);
    store.Sync(loop, [&] { answered.push_back(loop.Now() - Instant()); });
  }
  Put(store, "ra", "4");
  loop.RunUntil([&] { return answered.size() == 1; });
  EXPECT_EQ(store.Statistics().at("unsynced_writes"), 3);
  loop.RunUntil([&] { return answered.size() == 3; });
  EXPECT_THAT(answered, ElementsAre(5ms, 10ms, 10ms));
}

TEST(MemoryStore, ACrashForgetsTheSyncsThatWait) {
  ManualLoop loop;
  MemoryStore store;
  Put(store, "ra", "1");
  store.Sync(loop, [] { ADD_FAILURE(); });
  EXPECT_EQ(store.Crash(0), 1);
  bool synced = false;
  store.Sync(loop, [&] { synced = true; });
  loop.RunUntil([&] { return synced; });
  EXPECT_EQ(store.Get("ra"), std::nullopt);
}

}  // namespace
}  // namespace roundel::store
