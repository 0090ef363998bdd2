#pragma once

#include <memory>
#include <string>

#include "cluster/outlet.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

inline wire::Reply ReplyOf(wire::Outcome outcome, std::string message = {}) {
  wire::Reply reply;
  reply.set_outcome(outcome);
  if (!message.empty()) reply.set_message(std::move(message));
  return reply;
}

// The way back to whoever sent a request. It belongs to the loop that handles the request.
class Caller {
 public:
  Caller(std::shared_ptr<cluster::Outlet> outlet, uint64_t call)
      : outlet_(std::move(outlet)), call_(call) {}

  void Answer(wire::Reply reply) const {
    reply.set_call(call_);
    outlet_->Add(reply);
  }

  // Whether the caller is not keeping up with its answers.
  bool backed_up() const { return outlet_->backed_up(); }
  bool SharesLinkWith(const Caller& other) const { return outlet_ == other.outlet_; }

 private:
  std::shared_ptr<cluster::Outlet> outlet_;
  uint64_t call_;
};

struct Call {
  wire::Request request;
  Caller caller;
};

}  // namespace roundel::node
