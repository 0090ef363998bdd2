// Raft's plain structs to and from their protobuf forms.
#pragma once

#include <optional>
#include <string>

#include "node/raft/messages.h"
#include "roundel/wire/replication.pb.h"

namespace roundel::node {

wire::LogPosition ToWire(raft::LogPosition position);
wire::Membership ToWire(const raft::Membership& membership);
wire::Entry ToWire(const raft::Entry& entry);
// What comes before the changes in a serialised wire::Entry, so that they need not be copied to
// one.
std::string EntryHead(raft::Term term, size_t changes_bytes);
// Leaves the cluster and the partition to the caller.
wire::RaftMessage ToWire(const raft::Message& message);

raft::LogPosition FromWire(const wire::LogPosition& position);
raft::Membership FromWire(const wire::Membership& membership);
raft::Entry FromWire(wire::Entry&& entry, raft::LogIndex index);
// Nothing for a kind of message that this release does not know.
std::optional<raft::Message> FromWire(wire::RaftMessage&& message, NodeId receiver);

// Whether this release knows the entry's payload, and the kind and the keyspace of each change.
bool IsKnown(const wire::Entry& entry);

}  // namespace roundel::node
