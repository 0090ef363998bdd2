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
    : rows_(tenure, store::RetryPrefix(group), kGenerationLength, now) {}

std::optional<wire::Reply> RetryRecords::Find(const Identity& identity) const {
  const std::optional<std::string> record = rows_.Find(identity.name);
  if (!record) return std::nullopt;
  ByteReader reader(*record);
  if (reader.Fixed64() != identity.fingerprint) return ReplyOf(wire::REQUEST_ID_REUSED);
  return store::Decode<wire::Reply>(reader.rest());
}

void RetryRecords::Add(const Identity& identity, const wire::Reply& result,
                       store::Batch& changes) const {
  std::string record = store::EncodeNumber(identity.fingerprint);
  result.AppendToString(&record);
  rows_.Put(identity.name, record, changes);
}

}  // namespace roundel::node
