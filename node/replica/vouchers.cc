#include "node/replica/vouchers.h"

#include <utility>

namespace roundel::node {
namespace {

constexpr int kTicksBetweenBeats = 3;

}  // namespace

Vouchers::Vouchers(NodeId node, Giver self) {
  beat_.set_node(node.value);
  beat_.set_loop(self.value);
}

wire::Beat Vouchers::Give(NodeId holder) {
  // One that is still silent is to be reported again.
  int64_t& silent_ticks = peers_[holder];
  if (silent_ticks >= kPatienceTicks) silent_ticks = 0;
  wire::Beat voucher;
  voucher.set_loop(beat_.loop());
  voucher.set_number(beat_.number());
  return voucher;
}

bool Vouchers::Accept(NodeId from, const wire::Beat& voucher) {
  peers_.try_emplace(from);
  const Heard& heard = givers_.try_emplace({voucher.loop()}, Heard{voucher.number()}).first->second;
  return heard.number <= voucher.number();
}

bool Vouchers::Hear(const wire::Beat& beat) {
  if (const auto peer = peers_.find({beat.node()}); peer != peers_.end()) peer->second = 0;
  const auto found = givers_.find({beat.loop()});
  if (found == givers_.end() || beat.number() <= found->second.number) return true;
  return std::exchange(found->second, {beat.number()}).number + 1 == beat.number();
}

Vouchers::Due Vouchers::Tick() {
  Due due;
  for (auto& [giver, heard] : givers_) {
    if (++heard.silent_ticks >= kPatienceTicks) due.silent_givers.push_back(giver);
  }
  for (const Giver giver : due.silent_givers) givers_.erase(giver);
  for (auto& [node, silent_ticks] : peers_) {
    if (++silent_ticks == kPatienceTicks) due.silent_peers.push_back(node);
  }
  if (++ticks_ == kTicksBetweenBeats) {
    ticks_ = 0;
    beat_.set_number(beat_.number() + 1);
    due.beat = beat_;
    beat_.clear_withdrawn();
  }
  return due;
}

}  // namespace roundel::node
