#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/task.h"
#include "cluster/frame_writer.h"
#include "net/link.h"

namespace roundel::cluster {

// Requests and Raft messages to one address, over a link that is dialled when it is needed. It
// belongs to one loop, and lives until that loop stops.
class Connection final : private net::LinkHandler {
 public:
  struct Attempt {
    std::optional<wire::Reply> reply;
    // False if the request surely never left.
    bool sent = false;
  };

  struct Timeouts {
    // For a reply, or for word that the node is working on one.
    Instant first;
    // However often that comes.
    Instant last = first;
    // If this is set when such word comes, the call is cancelled.
    const std::atomic<bool>* abandoned = nullptr;
  };

  // `on_down` hears of each link that breaks or fails to connect.
  Connection(net::Worker worker, std::string address, SenderFiller fill_sender,
             std::function<void()> on_down = {});
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Sets the request's `call`. There is no reply if the link breaks or patience runs out.
  Task<Attempt> Call(wire::Request& request, Timeouts patience);
  Task<Attempt> Call(wire::Request& request, Instant deadline) {
    return Call(request, Timeouts{deadline});
  }
  // The message is dropped if there is no link or it is backed up.
  void Send(const wire::RaftMessage& message);
  void Send(const wire::Beat& beat) {
    if (FrameWriter* writer = Open()) writer->Add(beat);
  }

  // Whether the last news, within the past second, is a broken link or a missing reply.
  bool suspect() const { return worker_.loop.Now() < suspect_until_; }

 private:
  struct Waiting {
    Eventual<wire::Reply*>* reply;  // The waiter takes it before Set returns. Null for none.
    Instant deadline;
    Timeouts patience;
  };

  void OnFrame(const std::shared_ptr<net::Link>& link, std::string_view bytes) override;
  void OnClosed(const std::shared_ptr<net::Link>& link) override;

  // Null if nothing can be sent just now.
  FrameWriter* Open();
  void OnWorking(const wire::Reply& word);
  void Finish(uint64_t call, wire::Reply* reply);
  void FailCallsDueBy(Instant time);
  void CheckDeadlinesBy(Instant time);

  net::Worker worker_;
  std::string address_;
  SenderFiller fill_sender_;
  std::function<void()> on_down_;
  std::shared_ptr<FrameWriter> writer_;
  Instant next_dial_ = Instant::min();
  bool dial_owed_ = false;
  Instant suspect_until_ = Instant::min();
  uint64_t last_call_ = 0;
  absl::flat_hash_map<uint64_t, Waiting> waiting_;
  wire::Frame frame_;  // A member so that it keeps its memory.
  Instant next_check_ = Instant::max();
};

}  // namespace roundel::cluster
