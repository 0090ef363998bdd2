#include "node/store/prefetcher.h"

#include <memory>
#include <utility>

#include "base/threads.h"
#include "node/store/range.h"

namespace roundel::store {
namespace {

// From a disk that takes a millisecond, that is 16,000 reads a second.
constexpr size_t kMostThreads = 16;

bool TouchRow(const Database& database, const rocksdb::ReadOptions& options,
              const std::string& key) {
  rocksdb::PinnableSlice value;
  const rocksdb::Status status = database.rocks().Get(options, database.FamilyOf(key), key, &value);
  // For a file that it may not open, RocksDB reports success and gives no value. So a row that is
  // empty counts as not cached.
  return status.IsNotFound() || !value.empty();
}

bool TouchRows(const Database& database, rocksdb::ReadOptions options, const FirstRows& first) {
  const Range range = WithinKeyspace(first.range.begin, first.range.end);
  if (range.begin == range.end) return true;
  const rocksdb::Slice begin = range.begin;
  const rocksdb::Slice end = range.end;
  options.iterate_lower_bound = &begin;
  options.iterate_upper_bound = &end;
  const std::unique_ptr<rocksdb::Iterator> row(
      database.rocks().NewIterator(options, database.FamilyOf(range.begin)));
  const bool forward = first.direction == Direction::kForward;
  forward ? row->SeekToFirst() : row->SeekToLast();
  for (uint64_t rows = 0, bytes = 0; row->Valid(); forward ? row->Next() : row->Prev()) {
    bytes += row->key().size() + row->value().size();
    if (++rows >= first.most_rows || bytes >= first.most_bytes) break;
  }
  return row->status().ok();
}

}  // namespace

Prefetcher::~Prefetcher() {
  {
    const std::lock_guard lock(mu_);
    closing_ = true;
  }
  wanted_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Prefetcher::Prefetch(const Read& read, Loop& loop, Loop::Work done) {
  {
    const std::lock_guard lock(mu_);
    requests_.push_back({read, &loop, std::move(done)});
    if (requests_.size() > idle_threads_ && threads_.size() < kMostThreads) {
      threads_.emplace_back([this] { Run(); });
    }
  }
  wanted_.notify_one();
}

// Nothing that it finds is used, so it may ignore an error. The read that follows meets it again.
bool Prefetcher::Touch(const Read& read, rocksdb::ReadTier tier) const {
  rocksdb::ReadOptions options;
  options.read_tier = tier;
  const auto* key = std::get_if<std::string>(&read);
  return key != nullptr ? TouchRow(database_, options, *key)
                        : TouchRows(database_, options, std::get<FirstRows>(read));
}

void Prefetcher::Run() {
  UseAllCores();
  while (std::optional<Request> request = Take()) {
    Touch(request->read, rocksdb::kReadAllTier);
    request->loop->Post(std::move(request->done));
  }
}

std::optional<Prefetcher::Request> Prefetcher::Take() {
  std::unique_lock lock(mu_);
  ++idle_threads_;
  wanted_.wait(lock, [this] { return closing_ || !requests_.empty(); });
  --idle_threads_;
  if (closing_) return std::nullopt;
  Request request = std::move(requests_.front());
  requests_.pop_front();
  return request;
}

}  // namespace roundel::store
