#pragma once

#include <memory>
#include <vector>

#include "base/task.h"
#include "node/shard.h"

namespace roundel::node {

// A node's shards. The first one's loop is the node's home: it runs whatever concerns the whole
// node, and only it may call Tell and Ask.
class Shards {
 public:
  Shards(const std::vector<net::Worker>& workers, const std::vector<net::Worker>& bulk_workers,
         const Shard::Shared& shared) {
    for (size_t i = 0; i < workers.size(); ++i) {
      shards_.push_back(
          std::make_unique<Shard>(workers[i], bulk_workers.at(i).loop, shared, i, workers.size()));
    }
  }

  size_t size() const { return shards_.size(); }
  Shard& operator[](size_t index) const { return *shards_[index]; }
  Loop& home() const { return shards_.front()->loop(); }
  // The catalog is at home.
  size_t IndexOf(PartitionId group) const { return group.value % shards_.size(); }

  // Calls a copy of `news` with each shard, on the shard's loop; at home, at once.
  template <typename News>
  void Tell(const News& news) const {
    news(*shards_.front());
    for (size_t i = 1; i < size(); ++i) {
      shards_[i]->loop().Post([news, &shard = *shards_[i]] { news(shard); });
    }
  }

  // Calls the method on each shard's loop, and yields the results.
  template <typename Result>
  Task<std::vector<Result>> Ask(Result (Shard::*question)()) const {
    std::vector<Result> results;
    for (const std::unique_ptr<Shard>& shard : shards_) {
      Eventual<Result> answer;
      shard->loop().Post([this, question, &shard, &answer] {
        home().Post(
            [&answer, result = (*shard.*question)()]() mutable { answer.Set(std::move(result)); });
      });
      results.push_back(co_await answer);
    }
    co_return results;
  }

 private:
  std::vector<std::unique_ptr<Shard>> shards_;
};

}  // namespace roundel::node
