#include "node/partition/searcher.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "node/partition/vector_search.h"
#include "node/partition/work.h"
#include "node/store/keys.h"

namespace roundel::node {
namespace {

// With more, a cache reads all its rows again.
constexpr size_t kMostChangedRows = 8192;
// How often a cache that waits for memory looks for it.
constexpr uint64_t kTicksPerLook = 1s / kTickInterval;
// About a millisecond.
constexpr uint64_t kUpkeepSlice = 8 << 20;

}  // namespace

void Searcher::OnLeadership(Replica& replica, const Gate& gate) {
  const Token first{replica.group().first_token()};
  const Token last{replica.group().last_token()};
  // A parent that has yet to hear of its split may still take itself for the leader of these.
  std::erase_if(led_, [&](const auto& entry) {
    return entry.second.first <= last && first <= entry.second.last;
  });
  led_[last] = {&replica, &gate, ++leadership_changes_, replica.id(), first, last};
}

void Searcher::OnLeadershipEnd(const Replica& replica) {
  std::erase_if(led_, [&](const auto& entry) { return entry.second.replica == &replica; });
  ++leadership_changes_;
}

void Searcher::OnApplied(std::span<const raft::Entry> entries) {
  if (caches_.empty()) return;
  const auto note = [this](const store::Batch::Change& change) {
    if (!change.key.starts_with(static_cast<char>(store::Keyspace::kItem))) return;
    const auto cached = caches_.find(store::TableOf(change.key));
    if (cached == caches_.end()) return;
    VectorCache::News& news = cached->second.news;
    if (!news.overflowed) news.changed.emplace(change.key);
    if (news.changed.size() > kMostChangedRows) news = {.overflowed = true};
  };
  for (const raft::Entry& entry : entries) {
    const auto* changes = std::get_if<raft::Command>(&entry.payload);
    if (changes != nullptr && *changes != nullptr) store::Batch::ForEach(**changes, note);
  }
}

const Searcher::Led* Searcher::LeaderOf(Token token) const {
  const auto next = led_.lower_bound(token);
  if (next == led_.end() || token < next->second.first) return nullptr;
  return next->second.replica->leadership() != nullptr ? &next->second : nullptr;
}

bool Searcher::Stands(const Led& led) const {
  const Led* now = LeaderOf(led.last);
  return now != nullptr && now->leadership == led.leadership;
}

// Searching

// The partitions' heartbeats leave in one frame for each node, and serve every search of the turn.
Task<std::vector<std::optional<Searcher::Led>>> Searcher::Confirm(const wire::Search& search) {
  std::vector<std::optional<Led>> parts(search.parts_size());
  Eventual<bool> all_known;
  size_t awaited = 1;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Led* led = LeaderOf({search.parts(static_cast<int>(i)).first_token()});
    if (led == nullptr || led->replica->leadership()->full()) continue;
    ++awaited;
    led->replica->leadership()->ConfirmRead([&, i, asked = *led](bool confirmed) {
      if (confirmed) parts[i] = asked;
      if (--awaited == 0) all_known.Set(true);
    });
  }
  if (--awaited != 0) co_await all_known;
  co_return parts;
}

Task<wire::Reply> Searcher::Search(const Call& call) {
  const wire::Request& request = call.request;
  const wire::Search& asked = request.search();
  const TableId id{asked.index()};
  host_.pacer().NoteUser(host_.loop().Now());
  std::vector<std::optional<Led>> parts = co_await Confirm(asked);
  // Leaves out the parts that cannot be searched now, and refuses the call if the first is one.
  const auto admit = [&]() -> Gate::TableOrRefusal {
    for (std::optional<Led>& part : parts) {
      if (part && (!Stands(*part) || (&part != parts.data() && !part->gate->open()))) part.reset();
    }
    if (parts.empty() || !parts.front()) return ReplyOf(wire::NOT_LEADER);
    if (call.caller.backed_up()) return ReplyOf(wire::OVERLOADED);
    return parts.front()->gate->Find(request, id);
  };
  Gate::TableOrRefusal found = admit();
  if (auto* refusal = std::get_if<wire::Reply>(&found)) co_return std::move(*refusal);

  BulkQueue::Job job(host_.bulk_queue(), call, std::get<const cluster::Table*>(found)->id(),
                     request.ByteSizeLong());
  Admission::Ticket& ticket = job.ticket();
  const bool admitted = co_await ticket;
  if (!admitted || !job.wanted()) co_return ReplyOf(wire::OVERLOADED);
  found = admit();
  if (auto* refusal = std::get_if<wire::Reply>(&found)) co_return std::move(*refusal);
  const cluster::CatalogPtr catalog = host_.proxy().catalog();
  const cluster::Index* index = std::get<const cluster::Table*>(found)->FindIndex(id);
  if (index == nullptr) co_return ReplyOf(wire::NO_SUCH_TABLE);

  wire::Reply reply;
  std::vector<store::Range> ranges;
  for (int i = 0; i < asked.parts_size(); ++i) {
    wire::Reply& verdict = *reply.add_items() = ReplyOf(parts[i] ? wire::OK : wire::NOT_LEADER);
    if (!parts[i]) continue;
    verdict.set_partition(parts[i]->partition.value);
    verdict.set_last_token(parts[i]->last.value);
    const Token last = std::min(parts[i]->last, Token{asked.parts(i).last_token()});
    ranges.push_back(store::ItemRange(id, {asked.parts(i).first_token()}, last));
  }
  absl::StatusOr<VectorSearch> search = VectorSearch::Of(*index, asked, std::move(ranges));
  if (!search.ok()) co_return ReplyOf(wire::INVALID, std::string(MessageOf(search.status())));

  Cached& cached = CacheOf(*index);
  const std::shared_ptr<VectorCache> cache = cached.cache;
  const VectorCache::News news = TakeNews(id, cached);
  store::Store& store = host_.store();
  auto search_cache = [&] {
    cache->Follow(news);
    search->SearchCache(store, *cache);
  };
  co_await job.Run(search_cache);
  auto scan_rows = [&, work = work::kSliceFactor * host_.quick_work()] {
    const uint64_t rows = search->ScanRows(store, work);
    cache->NoteDetour(work);
    host_.metrics().vector_rows_scanned.Increment(static_cast<double>(rows));
  };
  for (size_t held = 0; !search->finished() && job.wanted();) {
    ticket.NoteHeld(std::max(search->bytes(), held) - held);
    held = std::max(search->bytes(), held);
    co_await job.Run(scan_rows);
  }
  if (!search->finished()) co_return ReplyOf(wire::OVERLOADED);

  // Once a leadership has ended, a snapshot or a move may have replaced or deleted the rows.
  const auto has_ended = [this](const std::optional<Led>& part) { return part && !Stands(*part); };
  if (std::ranges::any_of(parts, has_ended)) co_return ReplyOf(wire::NOT_READY);
  found = admit();
  if (auto* refusal = std::get_if<wire::Reply>(&found)) co_return std::move(*refusal);
  *reply.mutable_hits() = std::move(*search).Finish();
  co_return reply;
}

// Upkeep

Searcher::Cached& Searcher::CacheOf(const cluster::Index& index) {
  Cached& cached = caches_[index.id()];
  if (cached.cache == nullptr) {
    cached.cache = std::make_shared<VectorCache>(host_.store(), index, memory_);
    cached.description.set_index(index.id().value);
    cached.description.set_loading(true);
  }
  return cached;
}

VectorCache::News Searcher::TakeNews(TableId index, Cached& cached) {
  VectorCache::News news = std::exchange(cached.news, {});
  if (std::exchange(cached.leaderships_told, leadership_changes_) != leadership_changes_) {
    news.sources.emplace();
    for (const auto& [last, led] : led_) {
      news.sources->push_back(
          {led.partition, led.leadership, store::ItemRange(index, led.first, led.last)});
    }
  }
  cached.behind = cached.behind || news.sources || news.overflowed || !news.changed.empty();
  return news;
}

void Searcher::Tick() {
  if (std::exchange(catalog_version_, host_.catalog().version()) != host_.catalog().version()) {
    FollowCatalog();
  }
  if (++ticks_ % kTicksPerLook == 0) {
    for (auto& [id, cached] : caches_) cached.behind |= cached.description.short_of_memory();
  }
  if (!caches_.empty() && !tending_) tasks_.Spawn(Tend());
}

void Searcher::FollowCatalog() {
  std::map<TableId, Cached> wanted;
  for (const auto& [name, table] : host_.catalog().tables()) {
    for (const cluster::Index& index : table->indexes) {
      if (!index.schema.vector || index.deleting() || table->entry.deleting()) continue;
      wanted[index.id()] = std::move(CacheOf(index));
    }
  }
  for (auto& [id, cached] : std::exchange(caches_, std::move(wanted))) {
    if (cached.cache != nullptr) tasks_.Spawn(Discard(std::move(cached.cache)));
  }
}

// The caches take turns, until a whole round finds nothing to do.
Task<> Searcher::Tend() {
  tending_ = true;
  for (bool again = true; std::exchange(again, false);) {
    for (auto next = caches_.begin(); next != caches_.end();) {
      const TableId id = next->first;
      const VectorCache::News news = TakeNews(id, next->second);
      if (std::exchange(next->second.behind, false)) {
        const std::shared_ptr<VectorCache> cache = next->second.cache;
        bool unfinished = false;
        wire::VectorCache description;
        auto slice = [&] {
          cache->Follow(news);
          unfinished = cache->Tend(kUpkeepSlice);
          description = cache->Describe();
        };
        co_await host_.bulk_queue().RunInBackground(slice);
        again |= unfinished;
        if (const auto cached = caches_.find(id); cached != caches_.end()) {
          cached->second.behind |= unfinished;
          cached->second.description = std::move(description);
        }
      }
      next = caches_.upper_bound(id);
    }
  }
  tending_ = false;
}

// Freeing a large one would hold up the loop.
Task<> Searcher::Discard(std::shared_ptr<VectorCache> cache) {
  auto slice = [&cache] { cache.reset(); };
  co_await host_.bulk_queue().RunInBackground(slice);
}

std::vector<wire::VectorCache> Searcher::Describe() const {
  std::vector<wire::VectorCache> descriptions;
  descriptions.reserve(caches_.size());
  for (const auto& [id, cached] : caches_) descriptions.push_back(cached.description);
  return descriptions;
}

}  // namespace roundel::node
