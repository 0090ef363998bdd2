#include "tests/sim/hosts.h"

namespace roundel::sim {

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
  process_ = &network_.Launch(address(), loops_);
  std::vector<net::Worker> workers;
  while (workers.size() < loops_) workers.push_back(network_.WorkerOf(*process_, workers.size()));
  node_ = std::make_unique<node::Node>(options_, *disk_, workers, metrics_);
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

void RouterHost::Start() {
  if (running()) return;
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
