#include "tests/sim/hosts.h"

#include "base/status.h"
#include "node/salvage.h"

namespace roundel::sim {
namespace {

class DiskWithBadRow final : public store::DamagedReader {
 public:
  DiskWithBadRow(const Disk& disk, std::string key) : disk_(disk), key_(std::move(key)) {}

  uint64_t sequence() const override { return disk_.sequence(); }
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override {
    if (key == key_) return absl::DataLossError("a bad block");
    return disk_.Get(key);
  }
  absl::Status ForEach(const store::Range& range, Visitor visit) const override {
    for (auto row = disk_.Scan(range, store::Direction::kForward); row->valid(); row->Next()) {
      if (row->key() == key_) return absl::DataLossError("a bad block");
      visit(row->key(), row->value());
    }
    return absl::OkStatus();
  }

 private:
  const Disk& disk_;
  std::string key_;
};

}  // namespace

NodeHost::NodeHost(Network& network, node::NodeOptions options, size_t loops, Duration slowest_sync,
                   prometheus::Registry& metrics)
    : network_(network),
      options_(std::move(options)),
      loops_(loops),
      slowest_sync_(slowest_sync),
      metrics_(metrics) {
  options_.on_refusal = [this](absl::Status why) { refusal_ = std::move(why); };
  EmptyDisk();
}

void NodeHost::Start() {
  if (running()) return;
  draining_ = false;
  refusal_ = absl::OkStatus();
  process_ = &network_.Launch(address(), loops_);
  std::vector<net::Worker> workers;
  while (workers.size() < loops_) workers.push_back(network_.WorkerOf(*process_, workers.size()));
  const std::vector<net::Worker> bulk_workers(loops_, {process_->bulk_loop(), workers[0].network});
  node_ = std::make_unique<node::Node>(options_, *disk_, workers, bulk_workers, metrics_);
  network_.Listen(*process_,
                  [this](size_t loop) -> net::LinkHandler& { return node_->handler(loop); });
}

void NodeHost::Kill() {
  if (!running()) return;
  network_.Kill(*process_);
  node_.reset();
  disk_->Crash(0);
}

void NodeHost::CutPower(size_t lost) {
  if (!running()) return;
  network_.CutPower(*process_);
  node_.reset();
  network_.world().Count("writes lost", std::min(lost, disk_->unsynced()));
  disk_->Crash(lost);
}

void NodeHost::Drain(std::function<void()> done) {
  if (!running() || std::exchange(draining_, true)) return;
  // From outside the node, so that `done` may destroy it.
  node_->Drain([this, done = std::move(done)] { network_.world().After({}, done); });
}

std::unique_ptr<Disk> NodeHost::NewDisk() const {
  return std::make_unique<Disk>(network_.world(), slowest_sync_);
}

std::unique_ptr<Disk> NodeHost::CopyDisk() const {
  std::unique_ptr<Disk> copy = NewDisk();
  copy->CopyFrom(*disk_);
  return copy;
}

void NodeHost::ReplaceDisk(std::unique_ptr<Disk> disk) {
  CHECK(!running(), "the node is using its disk");
  disk_ = std::move(disk);
}

absl::StatusOr<std::vector<PartitionId>> NodeHost::LoseRow(const std::string& key) {
  std::unique_ptr<Disk> fresh = NewDisk();
  ASSIGN_OR_RETURN(auto lost, node::Salvage(DiskWithBadRow(*disk_, key), *fresh));
  fresh->RaiseFormat(disk_->format());
  fresh->Crash(0);
  ReplaceDisk(std::move(fresh));
  return lost;
}

void RouterHost::Start() {
  if (running()) return;
  options_.address = address_;
  options_.cluster_id = std::make_shared<std::atomic<uint64_t>>();
  process_ = &network_.Launch(address_, 1);
  life_ = std::make_unique<Life>(network_.WorkerOf(*process_, 0), seeds_, options_);
}

void RouterHost::Kill() {
  if (!running()) return;
  network_.Kill(*process_);
  life_.reset();
  while (!responders_.empty()) responders_.erase(responders_.begin());
}

}  // namespace roundel::sim
