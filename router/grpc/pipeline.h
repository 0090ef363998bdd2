#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <memory>

#include "router/grpc/service.h"

namespace roundel::router::rpc {

// The Pipeline streams of one loop. Destroy it only after the server has stopped.
class Pipelines {
 public:
  // Accepts streams until the server shuts down.
  explicit Pipelines(const Entrance& entrance);
  ~Pipelines();

  // Has every stream answer what it has read, and end. Calls `done` when all have.
  void Drain(std::function<void()> done);

 private:
  class Stream;

  void AwaitStream();
  void Sweep();
  void ReportIfDrained();

  Entrance entrance_;
  absl::flat_hash_map<const Stream*, std::unique_ptr<Stream>> streams_;
  // Those that have arrived, and whose status has yet to be written.
  size_t open_ = 0;
  std::function<void()> on_drained_;
};

}  // namespace roundel::router::rpc
