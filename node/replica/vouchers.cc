#include "node/replica/vouchers.h"

#include <utility>

namespace roundel::node {
namespace {

constexpr int kTicksBetweenBeats = 3;

}  // namespace

wire::Beat Vouchers::Give(NodeId holder) {
  holders_.insert(holder);
  wire::Beat voucher;
  voucher.set_loop(beat_.loop());
  voucher.set_number(beat_.number());
  return voucher;
}

std::optional<wire::Beat> Vouchers::NextBeat() {
  if (++ticks_ < kTicksBetweenBeats) return std::nullopt;
  ticks_ = 0;
  beat_.set_number(beat_.number() + 1);
  wire::Beat beat = beat_;
  beat_.clear_withdrawn();
  return beat;
}

bool Vouchers::Accept(const wire::Beat& voucher) {
  const Heard& heard = givers_.try_emplace({voucher.loop()}, Heard{voucher.number()}).first->second;
  return heard.number <= voucher.number();
}

bool Vouchers::Hear(const wire::Beat& beat) {
  const auto found = givers_.find({beat.loop()});
  if (found == givers_.end() || beat.number() <= found->second.number) return true;
  return std::exchange(found->second, {beat.number()}).number + 1 == beat.number();
}

std::vector<Vouchers::Giver> Vouchers::TakeSilent() {
  std::vector<Giver> silent;
  for (auto& [giver, heard] : givers_) {
    if (++heard.silent_ticks >= kPatienceTicks) silent.push_back(giver);
  }
  for (const Giver giver : silent) givers_.erase(giver);
  return silent;
}

}  // namespace roundel::node
