#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "node/replica/generations.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// A leader's memory of the requests that its group has carried out, and of their results. A record
// is committed with the changes that it stands for, so it holds through failovers and snapshots.
//
// Records are kept in generations, each longer than the retry window. An attempt names the
// generation that it was sent in and is evaluated only in that one, so one that was delayed until
// its record was gone is never applied.
//
// Forked clients repeat each other's ids, so each first attempt is a request of its own. Only the
// first to find a record that a retry made takes that for its own: the retry may have overtaken it.
// A retry gets the latest result under its id.
class RetryRecords {
 public:
  // A request's place among the records, and a digest of what it asks for.
  struct Identity {
    std::string name;
    uint64_t fingerprint = 0;
    // As in wire::Request.
    uint64_t first_attempt = 0;
  };
  struct Finding {
    // The first result, or REQUEST_ID_REUSED. It may rest on a record that is not committed yet.
    std::optional<wire::Reply> result;
    // To commit before that is given, or else with the request's own record.
    store::Batch changes;
  };

  // A request id has meaning only for one `subject`, such as an item.
  static Identity Identify(Token token, std::string_view subject, std::string_view request_id,
                           const google::protobuf::MessageLite& content,
                           uint64_t first_attempt = 0);

  RetryRecords(Leadership& leadership, const wire::Partition& group, Instant now);

  uint64_t generation() const { return rows_.current(); }
  Finding Find(const Identity& identity) const;
  void AddReadsOf(const Identity& identity, std::vector<store::Read>& reads) const {
    rows_.AddReadsOf(identity.name, reads);
  }
  void Add(const Identity& identity, const wire::Reply& result, store::Batch& changes) const;

  void Expire(const store::Reader& applied, Instant now) { rows_.Expire(applied, now); }

 private:
  Generations rows_;
};

}  // namespace roundel::node
