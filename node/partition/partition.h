#pragma once

#include <optional>

#include "node/capacity/meter.h"
#include "node/replica/service.h"

namespace roundel::node {

// Serves one range of tokens, of every table.
class Partition final : public Service {
 public:
  Partition(Host& host, NodeId node, wire::ReplicaRecord record, uint64_t log_retention_bytes,
            capacity::Meter& meter);

  void Handle(Call call) override;
  void Tick() override;
  void OnCatalog() override { RaiseFence(); }
  wire::NodeDescription::Replica Describe() override;

 private:
  void OnTenure(Tenure& tenure) override;
  void ServeRead(Call call) override;
  Verdict Write(const wire::Request& request, Tenure& tenure);

  // Why a request for the table cannot be served now, if it cannot.
  std::optional<wire::Reply> Refusal(const wire::Request& request, TableId id, capacity::Flow flow);
  void RaiseFence();

  capacity::Meter& meter_;
  // The catalog version below which this partition may not be served, as of the latest tenure.
  uint64_t fence_ = 0;
};

}  // namespace roundel::node
