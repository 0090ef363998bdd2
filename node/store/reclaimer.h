// Private to this folder.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "node/store/database.h"
#include "node/store/store.h"

namespace roundel::store {

// The thread that gives the space of deleted ranges back. Left alone, RocksDB does so only when
// later writes cause compactions there, and a replica that has moved away gets no more writes.
class Reclaimer {
 public:
  explicit Reclaimer(const Database& database);
  ~Reclaimer();

  // For a range that has been deleted. Any thread may call it.
  void Add(Range range);

 private:
  void Run();
  void Compact(const std::string& begin, const std::string& end);

  const Database& database_;
  std::atomic<bool> closing_ = false;
  std::mutex mu_;
  std::condition_variable wanted_;
  std::map<std::string, std::string> ranges_;  // Guarded by mu_.
  std::thread thread_;
};

}  // namespace roundel::store
