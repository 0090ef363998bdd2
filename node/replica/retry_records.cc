#include "node/replica/retry_records.h"

#include <xxhash.h>

#include "cluster/client.h"
#include "node/replica/call.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

// A client counts the window from when it sends its retry, and a router may then take a while.
constexpr Duration kGenerationLength = cluster::kRetryWindow + cluster::kLongestCall;

}  // namespace

RetryRecords::Identity RetryRecords::Identify(Token token, std::string_view subject,
                                              std::string_view request_id,
                                              const google::protobuf::MessageLite& content) {
  std::string bytes;
  AppendSized(bytes, subject);
  bytes += request_id;
  const XXH128_hash_t digest = XXH3_128bits(bytes.data(), bytes.size());
  Identity identity;
  for (const uint64_t part : {token.value, digest.high64, digest.low64}) {
    AppendFixed64(identity.name, part);
  }
  content.SerializeToString(&bytes);
  identity.fingerprint = XXH3_64bits(bytes.data(), bytes.size());
  return identity;
}

RetryRecords::RetryRecords(Tenure& tenure, PartitionId group, Instant now)
    : tenure_(tenure),
      group_(group),
      generation_(store::DecodeNumber(tenure.Latest(store::GenerationKey(group)))),
      began_(now) {}

std::optional<wire::Reply> RetryRecords::Find(const Identity& identity) const {
  std::optional<std::string> record =
      tenure_.Latest(store::RetryKey(group_, generation_, identity.name));
  if (!record && generation_ > 0) {
    record = tenure_.Latest(store::RetryKey(group_, generation_ - 1, identity.name));
  }
  if (!record) return std::nullopt;
  ByteReader reader(*record);
  if (reader.Fixed64() != identity.fingerprint) return ReplyOf(wire::REQUEST_ID_REUSED);
  return store::Decode<wire::Reply>(reader.rest());
}

void RetryRecords::Add(const Identity& identity, const wire::Reply& result,
                       store::Batch& changes) const {
  std::string record = store::EncodeNumber(identity.fingerprint);
  result.AppendToString(&record);
  changes.Put(store::RetryKey(group_, generation_, identity.name), record);
}

void RetryRecords::Expire(const store::Reader& applied, Instant now) {
  if (now - began_ < kGenerationLength) return;
  began_ = now;
  const std::string oldest = store::RetryKey(group_, generation_ > 0 ? generation_ - 1 : 0);
  const store::Range held{oldest, store::RetryKey(group_, generation_ + 1)};
  if (!applied.Scan(held, store::Direction::kForward)->valid()) return;

  store::Batch changes;
  if (generation_ > 0) changes.DeleteRange(oldest, store::RetryKey(group_, generation_));
  changes.Put(store::GenerationKey(group_), store::EncodeNumber(++generation_));
  tenure_.Commit(std::move(changes), nullptr);
}

}  // namespace roundel::node
