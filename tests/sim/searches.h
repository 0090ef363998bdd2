#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "tests/sim/workload.h"

namespace roundel::sim {

// Of the list `e`, with the number `f` for a filter.
wire::Index VectorIndex(std::string name, uint32_t dimensions,
                        wire::Index::Vector::Distance distance = wire::Index::Vector::EUCLIDEAN);
router::PutItemRequest PutVector(const Key& key, int64_t value, const std::vector<float>& vector,
                                 int64_t filter = 0);
router::SearchVectorsRequest Search(std::string table, std::string index, std::vector<float> vector,
                                    int64_t top_k, std::optional<int64_t> filter = {});

// Puts, deletes and searches, on a table that gets its vector index while they run. Each search is
// checked against an exact one, over whatever each item may have been while it ran.
class Searches final : public Workload {
 public:
  explicit Searches(Cluster& cluster);

 private:
  // What a write made of an item, and the moments between which a search may see that.
  struct Version {
    // Empty for a delete.
    std::vector<float> vector;
    int64_t filter = 0;
    // Also the item's value.
    int64_t from = 0;
    int64_t until = std::numeric_limits<int64_t>::max();
    // If not, its write may take effect at any time.
    bool answered = false;
  };

  struct Slot {
    std::vector<Version> versions{{.answered = true}};
    bool being_written = false;
  };

  Task<> Step() override;
  absl::Status Check() override;

  Task<> Write();
  Task<> AddIndexOnce();
  Task<bool> SearchOnce();
  void Judge(const std::vector<float>& query, std::optional<int64_t> filter, size_t top_k,
             int64_t began, const router::SearchVectorsResponse& response);
  std::vector<float> AnyVector();

  std::vector<Slot> slots_;
  bool searchable_ = false;
};

}  // namespace roundel::sim
