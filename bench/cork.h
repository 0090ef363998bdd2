#pragma once

#include <vector>

namespace roundel::bench {

// Joins gRPC's writes. gRPC sends each call's bytes at once, and a packet costs both ends far more
// than a call to the kernel does. While a Cork exists, what its thread sends with `sendmsg` waits
// in the socket instead, and leaves together.
//
// gRPC hides its sockets, so the linker wraps `sendmsg`. A thread has one Cork at a time, and must
// not sleep while it holds anything back: the kernel would wait 200 ms for more.
class Cork {
 public:
  Cork();
  Cork(const Cork&) = delete;
  Cork& operator=(const Cork&) = delete;
  // Sends what has waited.
  ~Cork();

  // For the wrapper. Says whether a write to this socket may wait.
  bool Hold(int socket);

 private:
  std::vector<int> sockets_;
};

}  // namespace roundel::bench
