#include "transfer/loader.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "base/terminal.h"
#include "item/codec.h"
#include "item/validate.h"

namespace roundel::transfer {
namespace {

constexpr size_t kBatchItems = 25;
constexpr size_t kBatchBytes = size_t{256} << 10;

absl::Status CheckKeyAttribute(const item::KeyAttribute& key, const item::Item& item) {
  const item::Value* value = item.Find(key.name);
  if (value == nullptr) {
    for (const item::Attribute& other : item) {
      if (!absl::EqualsIgnoreCase(other.name, key.name)) continue;
      return Invalid("the key attribute '{}' is missing; '{}' differs in letter case", key.name,
                     other.name);
    }
    return Invalid("the key attribute '{}' is missing", key.name);
  }
  if (value->type() == key.type) return absl::OkStatus();
  return Invalid("the key attribute '{}' has type {}, and the table needs {}", key.name,
                 item::NameOf(value->type()), item::NameOf(key.type));
}

absl::Status CheckItem(const item::KeySchema& key, const item::Item& item) {
  RETURN_IF_ERROR(CheckKeyAttribute(key.partition, item));
  if (key.sort) RETURN_IF_ERROR(CheckKeyAttribute(*key.sort, item));
  RETURN_IF_ERROR(item::ValidateKeyOfItem(key, item));
  return item::ValidateItem(item);
}

}  // namespace

bool Loader::Batch::full() const { return items.size() == kBatchItems || bytes >= kBatchBytes; }

Loader::Loader(Table& table, size_t lanes, uint64_t max_errors, Progress& progress)
    : table_(table),
      progress_(progress),
      max_errors_(max_errors),
      lanes_(lanes),
      workers_(lanes, [this](size_t lane, const std::stop_token& stop) {
        return Drain(lanes_[lane], stop);
      }) {}

absl::Status Loader::Add(std::string place, const absl::StatusOr<item::Item>& record) {
  const absl::Status fault = record.ok() ? CheckItem(table_.key(), *record) : record.status();
  if (!fault.ok()) return Reject(place, fault);

  const size_t hash = std::hash<std::string>()(item::EncodeKey(table_.key(), *record));
  std::string encoded = item::EncodeItem(*record);
  Lane& lane = lanes_[hash % lanes_.size()];
  std::unique_lock lock(lane.mutex);
  Batch& batch = lane.filling;
  // A batch cannot have one key twice.
  if (batch.full() || std::ranges::count(batch.key_hashes, hash) > 0) {
    if (!HandOver(lane, lock)) {
      lock.unlock();
      return workers_.status();
    }
  }
  batch.bytes += encoded.size();
  batch.places.push_back(std::move(place));
  batch.key_hashes.push_back(hash);
  batch.items.push_back(std::move(encoded));
  return absl::OkStatus();
}

absl::Status Loader::Finish() {
  for (Lane& lane : lanes_) {
    std::unique_lock lock(lane.mutex);
    HandOver(lane, lock);
    lane.closed = true;
  }
  RETURN_IF_ERROR(workers_.Join());
  if (rejected_ == 0) return absl::OkStatus();
  return Invalid("left out {}", Counted(rejected_, "bad record"));
}

bool Loader::HandOver(Lane& lane, std::unique_lock<std::mutex>& lock) {
  if (!lane.changed.wait(lock, workers_.stop_token(), [&lane] { return !lane.ready; }))
    return false;
  lane.ready = std::exchange(lane.filling, {});
  lane.changed.notify_all();
  return true;
}

absl::Status Loader::Drain(Lane& lane, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::unique_lock lock(lane.mutex);
    lane.changed.wait(lock, stop, [&lane] { return lane.ready || lane.closed; });
    const std::optional<Batch> batch = std::exchange(lane.ready, std::nullopt);
    if (!batch) break;
    lane.changed.notify_all();
    lock.unlock();
    RETURN_IF_ERROR(Write(*batch, stop));
  }
  return absl::OkStatus();
}

absl::Status Loader::Write(const Batch& batch, const std::stop_token& stop) {
  absl::Status status = table_.Put(batch.items, stop);
  if (status.ok()) progress_.Advance(batch.items.size(), 0);
  if (!absl::IsInvalidArgument(status)) return status;
  if (batch.items.size() == 1) return Reject(batch.places.front(), status);
  // The refusal does not say which item it is for.
  for (size_t i = 0; i < batch.items.size(); ++i) {
    RETURN_IF_ERROR(Write({.places = {batch.places[i]}, .items = {batch.items[i]}}, stop));
  }
  return absl::OkStatus();
}

absl::Status Loader::Reject(std::string_view place, const absl::Status& cause) {
  const uint64_t count = ++rejected_;
  if (count <= max_errors_) PrintNote(fmt::format("{}: {}", place, MessageOf(cause)));
  if (count < max_errors_) return absl::OkStatus();
  return Invalid("stopped at {}; --max-errors allows more", Counted(max_errors_, "bad record"));
}

}  // namespace roundel::transfer
