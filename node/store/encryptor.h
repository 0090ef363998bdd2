// Private to this folder.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "encryption/key.h"
#include "node/store/database.h"
#include "node/store/folder.h"
#include "node/store/store.h"

namespace roundel::store {

// The database's go by the names that they had before they became trash.
using PlainFiles = std::set<std::filesystem::path>;
// Those that may hold rows. Ask before the database is open, when none is being begun.
PlainFiles FindPlainFiles(const DataFolder& folder);

// The thread that brings an unlocked folder in line with the operator's keys while it serves. It
// follows the changes of their file, and rewrites whatever was written before there was a key.
// It keeps no record of its own: after a crash, the files' headers say what is left.
class Encryptor {
 public:
  Encryptor(const Database& database, DataFolder& folder, encryption::KeySource source,
            PlainFiles plain);
  ~Encryptor();

  // Any thread may call it.
  EncryptionState state() const;

 private:
  void Run();
  void FollowKeys();
  // These two say whether they have got any further.
  bool RewriteTable();
  bool RewriteSetAside();
  void RemoveReplayedLogs() const;
  // Also forgets the files that have gone.
  void Publish();

  const Database& database_;
  DataFolder& folder_;
  const encryption::KeySource source_;
  PlainFiles plain_;
  // Those of damaged/ that have yet to be tried.
  PlainFiles set_aside_;
  absl::Status last_complaint_;

  std::atomic<bool> closing_ = false;
  mutable std::mutex mu_;
  std::condition_variable wanted_;
  EncryptionState state_;  // Guarded by mu_.
  std::thread thread_;
};

}  // namespace roundel::store
