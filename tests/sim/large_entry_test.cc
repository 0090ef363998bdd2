// Scenarios of the largest log entries, and of those that are larger still.
#include "item/codec.h"
#include "node/partition/entry_size.h"
#include "node/replica/leadership.h"
#include "node/store/keys.h"
#include "node/store/record.h"
#include "roundel/wire/records.pb.h"
#include "tests/sim/scenario.h"

namespace roundel::sim {
namespace {

// The observer may not have heard of it yet.
const cluster::Table* TableOf(Scenario& s) {
  return s.Await(s.proxy().ConfirmedCatalog(s.loop().Now() + 5s)).value()->FindTable(s.key.table);
}

TableId IdOfTable(Scenario& s) { return TableOf(s)->id(); }

std::string EncodedKey(Scenario& s) { return item::EncodeKey(TableOf(s)->schema, s.key.AsItem()); }

// No router would send an item of this size.
wire::Request PrepareOfHugeItem(Scenario& s, size_t bytes) {
  item::Item item = s.key.AsItem();
  item.Put("padding", std::string(bytes, 'x'));
  wire::Request request;
  request.mutable_prepare()->mutable_transaction()->set_attempt("attempt");
  wire::Write& write = *request.mutable_prepare()->add_writes();
  write.set_table(IdOfTable(s).value);
  write.set_key(EncodedKey(s));
  write.mutable_put()->set_item(item::EncodeItem(item));
  return request;
}

TEST(LargeEntry, IsRefusedAtLevelOneIfItMightNotFitAFrame) {
  Scenario s;
  node::Content content;
  content.set_item(std::string(1 << 20, 'x'));
  node::Effect effect{.table = TableOf(s), .next = content};
  effect.indexes.assign(25, {.next = node::IndexEntry{"key", content}});
  wire::Cluster old = s.catalog().cluster();
  old.clear_level();
  EXPECT_EQ(CheckEntrySize(effect, {}, cluster::Catalog(old)), absl::OkStatus());

  wire::Reply reply;
  reply.set_item(std::string(5 << 20, 'x'));
  EXPECT_THAT(CheckEntrySize(effect, reply, cluster::Catalog(old)).ToString(),
              testing::HasSubstr("roundel upgrade finish"));
  EXPECT_EQ(CheckEntrySize(effect, reply, s.catalog()), absl::OkStatus());
}

TEST(LargeEntry, ThatWaitsInOneLogReachesTheOthers) {
  Scenario s;
  s.Do(Put(s.key, 1));
  s.Wait(1s);
  for (NodeHost& node : s.nodes()) node.Kill();
  Disk& disk = s.Replica(0).disk();
  const std::string row = store::PartitionPrefix(kFirstPartition) + "large";
  store::Batch changes;
  changes.Put(row, std::string(net::kPortableFrameBytes + 1, 'x'));
  wire::Entry entry;
  entry.set_term(
      store::Decode<wire::ReplicaRecord>(disk.Get(store::ReplicaKey(kFirstPartition))).term());
  entry.set_changes(changes.bytes());
  const uint64_t applied = store::DecodeNumber(disk.Get(store::AppliedKey(kFirstPartition)));
  store::Batch log;
  log.Put(store::LogKey(kFirstPartition, applied + 1), entry.SerializeAsString());
  disk.Write(log);

  // Of these two, only the one with the entry can be elected.
  s.Replica(0).Start();
  s.Replica(1).Start();
  EXPECT_EQ(s.Increment(), 2);
  EXPECT_TRUE(s.Replica(0).disk().Get(row).has_value());
  s.Heal();
  EXPECT_EQ(s.Converge(), absl::OkStatus());
}

TEST(LargeEntry, ThatNoLinkCanCarryIsDroppedAndTheLeaderGoesOn) {
  Scenario s;
  s.Do(Put(s.key, 1));
  s.Do(EnableStream(s.key.table, wire::Stream::NEW_IMAGE));
  // The commit has the item twice, with its stream record.
  const wire::Request prepare = PrepareOfHugeItem(s, node::kMaxEntryBytes / 2);
  ASSERT_EQ(s.Await(s.proxy().Call(s.key.token(), prepare, s.loop().Now() + 1s)).value().outcome(),
            wire::OK);
  wire::Request commit;
  commit.set_partition(kFirstPartition.value);
  commit.mutable_resolve()->set_attempt("attempt");
  commit.mutable_resolve()->set_commit(true);
  const auto reply = s.Await(s.proxy().CallNode(s.Leader().address(), commit, s.loop().Now() + 1s));
  EXPECT_EQ(reply.value().outcome(), wire::INTERRUPTED);

  // The lock that the commit had released in memory is back, until the decider aborts the attempt.
  EXPECT_TRUE(absl::IsAborted(s.Execute(Add(s.key)).status()));
  s.Wait(3s);
  EXPECT_EQ(s.Increment(), 2);
  EXPECT_EQ(s.Converge(), absl::OkStatus());
}

}  // namespace
}  // namespace roundel::sim
