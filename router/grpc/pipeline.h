#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "router/grpc/service.h"

namespace roundel::router::rpc {

// The Pipeline streams of one loop. Destroy it only after the server has stopped.
class Pipelines {
 public:
  // Accepts streams until the server shuts down.
  explicit Pipelines(const Entrance& entrance);
  ~Pipelines();

  // Has every stream answer what it has read, and end.
  void Drain();

 private:
  class Stream;

  void AwaitStream();
  void Sweep();

  Entrance entrance_;
  absl::flat_hash_map<const Stream*, std::unique_ptr<Stream>> streams_;
};

}  // namespace roundel::router::rpc
