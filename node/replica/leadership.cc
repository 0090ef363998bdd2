#include "node/replica/leadership.h"

#include <set>

#include "base/check.h"
#include "base/log.h"
#include "node/store/batch.h"

namespace roundel::node {
namespace {

constexpr size_t kMaxWaiting = 4096;
constexpr uint64_t kMaxUncommittedBytes = 4 << 20;
constexpr size_t kFewRows = 32;
constexpr size_t kFewRowsBytes = 64 << 10;

// Takes the waiter out before it is told, since it may add another.
template <typename Waiter>
void Release(std::deque<Waiter>& queue, bool succeeded) {
  Leadership::Done done = std::move(queue.front().done);
  queue.pop_front();
  if (done) done(succeeded);
}

}  // namespace

void Overlay::Add(std::string_view changes) {
  store::Batch::ForEach(changes, [&](const store::Batch::Change& change) {
    if (change.kind == store::Batch::Kind::kDeleteRange) return;
    // Erased first so that the key, too, points into the newest batch.
    rows_.erase(change.key);
    rows_.emplace(change.key,
                  change.kind == store::Batch::Kind::kPut ? Row(change.operand) : Row());
  });
}

void Overlay::Remove(std::string_view changes) {
  store::Batch::ForEach(changes, [&](const store::Batch::Change& change) {
    const auto row = rows_.find(change.key);
    // If the key points into another batch, a later proposal has changed the row, and must stay.
    const bool newest = row != rows_.end() && row->first.data() == change.key.data();
    if (newest) rows_.erase(row);
  });
}

const Overlay::Row* Overlay::Find(std::string_view key) const {
  const auto row = rows_.find(key);
  return row == rows_.end() ? nullptr : &row->second;
}

std::vector<std::string_view> Overlay::KeysIn(std::string_view begin, std::string_view end) const {
  std::vector<std::string_view> keys;
  for (const auto& [key, row] : rows_) {
    if (begin <= key && key < end) keys.push_back(key);
  }
  return keys;
}

Leadership::Leadership(raft::Raft& raft, const store::Reader& store,
                       absl::AnyInvocable<void()> wake)
    : raft_(raft), store_(store), wake_(std::move(wake)), term_(raft.term()) {}

bool Leadership::full() const {
  return writes_.size() + reads_.size() >= kMaxWaiting ||
         raft_.uncommitted_bytes() >= kMaxUncommittedBytes;
}

bool Leadership::deletes_ranges() const {
  bool found = false;
  for (const Write& write : writes_) {
    if (write.changes == nullptr) continue;
    store::Batch::ForEach(*write.changes, [&](const store::Batch::Change& change) {
      found = found || change.kind == store::Batch::Kind::kDeleteRange;
    });
  }
  return found;
}

std::optional<std::string> Leadership::Latest(std::string_view key) const {
  if (const Overlay::Row* row = overlay_.Find(key)) return std::optional<std::string>(*row);
  return store_.Get(key);
}

// Until it is flushed, each range deletion slows every read of the store. So a few rows, and above
// all none, go one by one.
void Leadership::Clear(const store::Range& range, store::Batch& changes) const {
  const std::vector<std::string_view> proposed = ProposedKeys(range);
  std::set<std::string> keys(proposed.begin(), proposed.end());
  size_t bytes = 0;
  for (auto row = store_.Scan(range, store::Direction::kForward); row->valid(); row->Next()) {
    keys.emplace(row->key());
    bytes += row->value().size();
    if (keys.size() > kFewRows || bytes > kFewRowsBytes) {
      changes.DeleteRange(range.begin, range.end);
      return;
    }
  }
  for (const std::string& key : keys) changes.Delete(key);
}

void Leadership::Propose(store::Batch changes, Done done) {
  if (ends_at_) {
    writes_.push_back({*ends_at_, nullptr, std::move(done)});
    return;
  }
  if (changes.bytes().size() > kMaxEntryBytes) {
    LogWarning("dropping a log entry of {} bytes, which no link can carry", changes.bytes().size());
    ends_at_ = next_index();
    changes = {};
  }
  auto command = std::make_shared<const std::string>(std::move(changes).bytes());
  const std::optional<raft::LogIndex> index = raft_.Propose(command);
  CHECK(current() && index, "only a leader that is not handing over may propose");
  overlay_.Add(*command);
  writes_.push_back({*index, std::move(command), std::move(done)});
  wake_();
}

void Leadership::ProposeLast(store::Batch changes) {
  const raft::LogIndex index = next_index();
  Propose(std::move(changes), nullptr);
  ends_at_ = index;
}

void Leadership::Barrier(Done done) {
  if (writes_.empty()) {
    done(true);
  } else {
    writes_.push_back({writes_.back().index, nullptr, std::move(done)});
  }
}

void Leadership::ConfirmRead(Done done) {
  const std::optional<raft::ReadTicket> ticket = raft_.RequestRead();
  CHECK(current() && ticket, "only a leader may confirm a read");
  reads_.push_back({*ticket, std::nullopt, std::move(done)});
  wake_();
}

void Leadership::ConfirmLatest(Done done) {
  Barrier([this, done = std::move(done)](bool settled) mutable {
    if (settled) {
      ConfirmRead(std::move(done));
    } else {
      done(false);
    }
  });
}

void Leadership::Advance(raft::LogIndex applied,
                         const std::optional<raft::ConfirmedReads>& confirmed) {
  // A leader never overwrites its own log, so what it applies at an index is what it proposed.
  while (!writes_.empty() && writes_.front().index <= applied) {
    if (writes_.front().changes) overlay_.Remove(*writes_.front().changes);
    Release(writes_, true);
  }
  for (auto read = reads_.begin(); confirmed && read != reads_.end(); ++read) {
    if (read->ticket > confirmed->through) break;
    if (!read->serve_at) read->serve_at = confirmed->index;
  }
  while (!reads_.empty() && reads_.front().serve_at && *reads_.front().serve_at <= applied) {
    Release(reads_, true);
  }
}

void Leadership::End() {
  overlay_.Clear();
  while (!writes_.empty()) Release(writes_, false);
  while (!reads_.empty()) Release(reads_, false);
}

}  // namespace roundel::node
