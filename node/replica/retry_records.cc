#include "node/replica/retry_records.h"

#include <xxhash.h>

#include "base/check.h"
#include "cluster/proxy.h"
#include "node/replica/call.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

// A client counts the window from when it sends its retry, and a router may then take a while.
constexpr Duration kGenerationLength = cluster::kRetryWindow + cluster::kLongestCall;

wire::Reply ResultIn(std::string_view record) {
  return store::Decode<wire::Reply>(record.substr(sizeof(uint64_t)));
}

// Where a record goes when a later first attempt takes its place.
std::string DisplacedName(std::string name, uint64_t first_attempt) {
  AppendFixed64(name, first_attempt);
  return name;
}

}  // namespace

RetryRecords::Identity RetryRecords::Identify(Token token, std::string_view subject,
                                              std::string_view request_id,
                                              const google::protobuf::MessageLite& content,
                                              uint64_t first_attempt) {
  std::string bytes;
  AppendSized(bytes, subject);
  bytes += request_id;
  const XXH128_hash_t digest = XXH3_128bits(bytes.data(), bytes.size());
  Identity identity{.first_attempt = first_attempt};
  // The name begins with the item's token, so that the record stays with the item in a split.
  for (const uint64_t part : {token.value, digest.high64, digest.low64}) {
    AppendFixed64(identity.name, part);
  }
  CHECK(content.SerializeToString(&bytes), "no message reaches 2 GiB");
  identity.fingerprint = XXH3_64bits(bytes.data(), bytes.size());
  return identity;
}

RetryRecords::RetryRecords(Leadership& leadership, const wire::Partition& group, Instant now)
    : rows_(leadership, group, store::RetryPrefix, kGenerationLength, now) {}

RetryRecords::Finding RetryRecords::Find(const Identity& identity) const {
  Finding finding;
  std::optional<std::string> record = rows_.Find(identity.name);
  if (!record) return finding;
  wire::Reply result = ResultIn(*record);
  const uint64_t owner = result.first_attempt();
  if (identity.first_attempt != 0 && owner != 0 && owner != identity.first_attempt) {
    const std::optional<std::string> own =
        rows_.Find(DisplacedName(identity.name, identity.first_attempt));
    if (!own) {
      // The owner's router may still send it again.
      rows_.Put(DisplacedName(identity.name, owner), *record, finding.changes);
      return finding;
    }
    record = own;
    result = ResultIn(*record);
  }
  if (ByteReader(*record).Fixed64() != identity.fingerprint) {
    return {ReplyOf(wire::REQUEST_ID_REUSED)};
  }
  // A retry overtook this first attempt and made the record, which now gets its owner.
  if (identity.first_attempt != 0 && owner == 0) Add(identity, result, finding.changes);
  result.clear_first_attempt();
  finding.result = std::move(result);
  return finding;
}

void RetryRecords::Add(const Identity& identity, const wire::Reply& result,
                       store::Batch& changes) const {
  std::string record = store::EncodeNumber(identity.fingerprint);
  // Two messages end to end are read as one.
  wire::Reply owner;
  owner.set_first_attempt(identity.first_attempt);
  CHECK(result.AppendToString(&record) && owner.AppendToString(&record),
        "no message reaches 2 GiB");
  rows_.Put(identity.name, record, changes);
}

}  // namespace roundel::node
