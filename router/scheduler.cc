#include "router/scheduler.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <utility>

#include "item/limits.h"

namespace roundel::router {
namespace {

// A request that is expected to move more than this runs on the bulk loop.
constexpr size_t kBulkBytes = 256 << 10;
// So does one that is larger than this, since parsing takes longer than encoding.
constexpr size_t kBulkRequestBytes = 64 << 10;
// So that the first burst of a flow, whose items may be large, does not run all at once.
constexpr size_t kGuessedItemBytes = 64 << 10;
// No request names an item in fewer bytes.
constexpr size_t kLeastKeyBytes = 12;
constexpr Duration kGaugeInterval = 1s;

uint64_t IdOf(std::string_view name) {
  return name.empty() ? 0 : XXH3_64bits(name.data(), name.size());
}

bool IsNameCharacter(char byte) { return absl::ascii_isalnum(byte) || byte == '_' || byte == '-'; }

}  // namespace

std::string_view TableInStatement(std::string_view text) {
  constexpr size_t kLongestSearch = 1024;
  text = text.substr(0, kLongestSearch);
  for (bool follows = false; !text.empty();) {
    text.remove_prefix(std::ranges::find_if(text, IsNameCharacter) - text.begin());
    const std::string_view word(text.begin(), std::ranges::find_if_not(text, IsNameCharacter));
    if (follows) return word;
    text.remove_prefix(word.size());
    follows =
        std::ranges::any_of(std::array{"FROM", "INTO", "UPDATE"}, [word](const char* keyword) {
          return absl::EqualsIgnoreCase({word.data(), word.size()}, keyword);
        });
  }
  return {};
}

size_t LargestAnswerBytes(const Job& job) {
  if (job.operation.answer_mib == 0) return 0;
  return std::clamp<size_t>(job.bytes / kLeastKeyBytes * item::kMaxItemBytes, 1 << 20,
                            job.operation.answer_mib << 20);
}

Scheduler::Scheduler(Router& router, Router& bulk_router, Memory& memory,
                     prometheus::Registry& registry)
    : router_(router),
      bulk_router_(bulk_router),
      memory_(memory),
      admission_(router.loop(), memory.work, memory.bodies.limit() / 4),
      bulk_requests_(prometheus::BuildCounter()
                         .Name("roundel_router_bulk_requests_total")
                         .Help("Requests that the router has run on a bulk loop.")
                         .Register(registry)
                         .Add({})),
      waiting_(prometheus::BuildGauge()
                   .Name("roundel_router_waiting_requests")
                   .Help("Requests that wait for their turn in the router.")
                   .Register(registry)
                   .Add({})),
      memory_bytes_(prometheus::BuildGauge()
                        .Name("roundel_router_memory_bytes")
                        .Help("What requests hold or have reserved of the router's --memory.")
                        .Register(registry)
                        .Add({})) {
  router_.loop().Post([this] { PublishGauges(0); });
}

Admission::Request Scheduler::RequestFor(const Job& job) {
  // By its id, so that made-up names make no flows.
  const cluster::CatalogPtr& catalog = router_.proxy().catalog();
  const cluster::Table* table = catalog != nullptr ? catalog->FindTable(job.table) : nullptr;
  const size_t answer_bytes = LargestAnswerBytes(job);
  return {
      .flow = {IdOf(job.key_id), table != nullptr ? table->id().value : 0,
               IdOf(job.operation.name)},
      .bytes = job.bytes,
      .writes = job.operation.writes,
      .guessed_bytes = job.operation.reads_one_item ? kGuessedItemBytes : answer_bytes,
      .memory = std::min(answer_bytes + job.parsed_bytes, memory_.work.limit()),
      .deadline = router_.loop().Now() + std::min(job.timeout - job.waited, cluster::kLongestCall),
      .waited = job.waited,
      .holds_back_sender = job.holds_back_sender,
      .abandoned = job.abandoned};
}

Task<> Scheduler::Run(const Admission::Ticket& ticket, Serve serve) {
  const bool bulk = ticket.cost() > kBulkBytes || ticket.bytes() > kBulkRequestBytes;
  return bulk ? RunInBulk(serve) : serve(router_);
}

Task<> Scheduler::RunInBulk(Serve serve) {
  bulk_requests_.Increment();
  Eventual<bool> done;
  bulk_router_.loop().Post([this, serve, &done] { bulk_tasks_.Spawn(ServeInBulk(serve, done)); });
  co_await done;
}

Task<> Scheduler::ServeInBulk(Serve serve, Eventual<bool>& done) {
  co_await serve(bulk_router_);
  router_.loop().Post([&done] { done.Set(true); });
}

// The loops share the series.
void Scheduler::PublishGauges(size_t published_waiting) {
  const size_t waiting = admission_.waiting();
  waiting_.Increment(static_cast<double>(waiting) - static_cast<double>(published_waiting));
  memory_bytes_.Set(static_cast<double>(memory_.bodies.used() + memory_.work.used()));
  router_.loop().After(kGaugeInterval, [this, waiting] { PublishGauges(waiting); });
}

}  // namespace roundel::router
