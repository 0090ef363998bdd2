#pragma once

#include <absl/status/status.h>

#include <functional>
#include <mutex>

namespace roundel::server {

// How long a server runs: until SIGTERM, SIGINT or a failure. Make it on the main thread before any
// other thread exists, since those inherit its hold on the signals. It also raises the limit on
// open files.
class Lifetime {
 public:
  Lifetime();

  // Ends it, unless it has failed already. Any thread may call this.
  void Fail(absl::Status why);

  // Forgets a failure that has ended it, so that the process can start its server again.
  void Resume();

  // Waits until `ready` holds, or returns false if the end comes first.
  bool Await(const std::function<bool()>& ready);
  // Whether a wait has met the end.
  bool ended() const { return ended_; }
  // Returns OK if the end was a signal.
  absl::Status AwaitEnd();

 private:
  bool ended_ = false;
  std::mutex mu_;
  absl::Status failure_;  // Guarded by mu_.
};

}  // namespace roundel::server
