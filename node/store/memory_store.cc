#include "node/store/memory_store.h"

#include <utility>
#include <vector>

#include "node/store/range.h"

namespace roundel::store {

// A node of a treap that is never changed. A write copies a few paths and shares the rest, so any
// past state is one pointer.
struct TreeNode {
  struct Entry {
    std::string key;
    std::string value;
    size_t priority;
  };

  std::shared_ptr<const Entry> entry;
  std::shared_ptr<const TreeNode> left;
  std::shared_ptr<const TreeNode> right;
  // The memory of this node and all below it.
  uint64_t bytes;
};

namespace {

using Tree = std::shared_ptr<const TreeNode>;

// With the counts of their shared pointers.
constexpr uint64_t kRowOverhead = sizeof(TreeNode) + sizeof(TreeNode::Entry) + 32;

uint64_t BytesUnder(const Tree& tree) { return tree ? tree->bytes : 0; }

Tree MakeTree(std::shared_ptr<const TreeNode::Entry> entry, Tree left, Tree right) {
  const uint64_t bytes =
      kRowOverhead + entry->key.size() + entry->value.size() + BytesUnder(left) + BytesUnder(right);
  return std::make_shared<TreeNode>(std::move(entry), std::move(left), std::move(right), bytes);
}

// The entries whose keys are less than `key`.
Tree Below(const Tree& tree, std::string_view key) {
  if (!tree) return nullptr;
  if (tree->entry->key >= key) return Below(tree->left, key);
  return MakeTree(tree->entry, tree->left, Below(tree->right, key));
}

// The others.
Tree From(const Tree& tree, std::string_view key) {
  if (!tree) return nullptr;
  if (tree->entry->key < key) return From(tree->right, key);
  return MakeTree(tree->entry, From(tree->left, key), tree->right);
}

Tree Join(const Tree& low, const Tree& high) {
  if (!low || !high) return low ? low : high;
  if (low->entry->priority > high->entry->priority) {
    return MakeTree(low->entry, low->left, Join(low->right, high));
  }
  return MakeTree(high->entry, Join(low, high->left), high->right);
}

// A key's priority never changes, so if it is there, it is met before any lower priority.
Tree With(const Tree& tree, std::shared_ptr<const TreeNode::Entry> entry) {
  if (!tree || entry->priority > tree->entry->priority) {
    return MakeTree(entry, Below(tree, entry->key), From(tree, entry->key));
  }
  const int order = entry->key.compare(tree->entry->key);
  if (order == 0) return MakeTree(std::move(entry), tree->left, tree->right);
  return order < 0 ? MakeTree(tree->entry, With(tree->left, std::move(entry)), tree->right)
                   : MakeTree(tree->entry, tree->left, With(tree->right, std::move(entry)));
}

Tree Without(const Tree& tree, const Range& range) {
  if (!tree) return nullptr;
  if (tree->entry->key < range.begin) {
    return MakeTree(tree->entry, tree->left, Without(tree->right, range));
  }
  if (tree->entry->key >= range.end) {
    return MakeTree(tree->entry, Without(tree->left, range), tree->right);
  }
  return Join(Below(tree->left, range.begin), From(tree->right, range.end));
}

Tree Apply(const Tree& tree, const Batch::Change& change) {
  const Range changed = change.kind == Batch::Kind::kDeleteRange
                            ? WithinKeyspace(change.key, change.operand)
                            : WithinKeyspace(change.key, Successor(change.key));
  if (change.kind != Batch::Kind::kPut) return Without(tree, changed);
  return With(tree, std::make_shared<TreeNode::Entry>(changed.begin, std::string(change.operand),
                                                      std::hash<std::string_view>()(change.key)));
}

class TreeCursor final : public Cursor {
 public:
  TreeCursor(Tree tree, Range range, Direction direction)
      : tree_(std::move(tree)),
        range_(std::move(range)),
        forward_(direction == Direction::kForward) {
    for (const TreeNode* node = tree_.get(); node != nullptr;) {
      const bool below = node->entry->key < (forward_ ? range_.begin : range_.end);
      if (below != forward_) ahead_.push_back(node);
      node = below ? node->right.get() : node->left.get();
    }
    Settle();
  }

  bool valid() const override { return !ahead_.empty(); }
  std::string_view key() const override { return entry().key; }
  std::string_view value() const override { return entry().value; }
  void Next() override {
    CHECK(valid(), "the cursor has ended");
    const TreeNode* node = (forward_ ? ahead_.back()->right : ahead_.back()->left).get();
    for (ahead_.pop_back(); node != nullptr; node = (forward_ ? node->left : node->right).get()) {
      ahead_.push_back(node);
    }
    Settle();
  }

 private:
  const TreeNode::Entry& entry() const {
    CHECK(!ahead_.empty(), "the cursor has ended");
    return *ahead_.back()->entry;
  }
  void Settle() {
    if (!ahead_.empty() && (forward_ ? entry().key >= range_.end : entry().key < range_.begin))
      ahead_.clear();
  }

  Tree tree_;
  Range range_;
  bool forward_;
  // The current node, under those of its ancestors that come after it.
  std::vector<const TreeNode*> ahead_;
};

class TreeReader final : public Reader {
 public:
  explicit TreeReader(Tree tree) : tree_(std::move(tree)) {}

  std::optional<std::string> Get(std::string_view key) const override {
    for (const TreeNode* node = tree_.get(); node != nullptr;) {
      const int order = key.compare(node->entry->key);
      if (order == 0) return node->entry->value;
      node = order < 0 ? node->left.get() : node->right.get();
    }
    return std::nullopt;
  }

  std::unique_ptr<Cursor> Scan(Range range, Direction direction) const override {
    return std::make_unique<TreeCursor>(tree_, WithinKeyspace(range.begin, range.end), direction);
  }

 private:
  Tree tree_;
};

}  // namespace

MemoryStore::MemoryStore(std::function<Duration()> sync_time)
    : sync_time_(std::move(sync_time)), states_(1) {}

size_t MemoryStore::Crash(uint64_t random) {
  const size_t unsynced = states_.size() - 1;
  const size_t kept = random % states_.size();
  states_ = {states_[kept]};
  synced_writes_ += kept;
  waiters_.clear();
  ++crashes_;
  return unsynced - kept;
}

std::unique_ptr<MemoryStore> MemoryStore::Fork() const {
  auto fork = std::make_unique<MemoryStore>(sync_time_);
  fork->states_ = {states_.back()};
  fork->synced_writes_ = sequence();
  fork->room_ = room_;
  fork->format_ = format_;
  return fork;
}

bool MemoryStore::nearly_full() const { return BytesUnder(states_.back()) > room_; }

std::optional<std::string> MemoryStore::Get(std::string_view key) const {
  return TreeReader(states_.back()).Get(key);
}

std::unique_ptr<Cursor> MemoryStore::Scan(Range range, Direction direction) const {
  return TreeReader(states_.back()).Scan(std::move(range), direction);
}

void MemoryStore::Write(const Batch& batch) {
  if (batch.empty()) return;
  Tree tree = states_.back();
  Batch::ForEach(batch.bytes(), [&](const Batch::Change& change) { tree = Apply(tree, change); });
  states_.push_back(std::move(tree));
}

void MemoryStore::Sync(Loop& loop, Loop::Work done) {
  waiters_.push_back({&loop, std::move(done)});
  if (waiters_.size() == 1) StartSync();
}

void MemoryStore::StartSync() {
  waiters_.front().loop->After(sync_time_(), [this, crashes = crashes_, writes = states_.size() - 1,
                                              waiters = waiters_.size()] {
    if (crashes == crashes_) FinishSync(writes, waiters);
  });
}

void MemoryStore::FinishSync(size_t writes, size_t waiters) {
  synced_writes_ += writes;
  for (; writes > 0; --writes) states_.pop_front();
  for (; waiters > 0; --waiters) {
    waiters_.front().loop->Post(std::move(waiters_.front().done));
    waiters_.pop_front();
  }
  if (!waiters_.empty()) StartSync();
}

std::unique_ptr<Reader> MemoryStore::Pin() const {
  return std::make_unique<TreeReader>(states_.back());
}

std::map<std::string, uint64_t> MemoryStore::Statistics() const {
  return {{"unsynced_writes", states_.size() - 1}};
}

}  // namespace roundel::store
