#pragma once

#include <memory>
#include <vector>

#include "base/task.h"
#include "node/replica_loop.h"

namespace roundel::node {

// A node's replica loops. The first is its main loop: it runs whatever concerns the whole
// node, and only it may call Tell and Ask.
class ReplicaLoops {
 public:
  ReplicaLoops(const std::vector<net::Worker>& workers,
               const std::vector<net::Worker>& bulk_workers, const ReplicaLoop::Shared& shared) {
    for (size_t i = 0; i < workers.size(); ++i) {
      loops_.push_back(std::make_unique<ReplicaLoop>(workers[i], bulk_workers.at(i).loop, shared, i,
                                                     workers.size()));
    }
  }

  size_t size() const { return loops_.size(); }
  ReplicaLoop& operator[](size_t index) const { return *loops_[index]; }
  Loop& main_loop() const { return loops_.front()->loop(); }
  // The catalog is on the main loop.
  size_t IndexOf(PartitionId group) const { return group.value % loops_.size(); }

  // Calls a copy of `news` with each of them, on its own thread; on the main loop, at once.
  template <typename News>
  void Tell(const News& news) const {
    news(*loops_.front());
    for (size_t i = 1; i < size(); ++i) {
      loops_[i]->loop().Post([news, &replica_loop = *loops_[i]] { news(replica_loop); });
    }
  }

  // Calls the method on each of them, on its own thread, and yields the results.
  template <typename Result>
  Task<std::vector<Result>> Ask(Result (ReplicaLoop::*question)()) const {
    std::vector<Result> results;
    for (const std::unique_ptr<ReplicaLoop>& replica_loop : loops_) {
      Eventual<Result> answer;
      replica_loop->loop().Post([this, question, &replica_loop, &answer] {
        main_loop().Post([&answer, result = (*replica_loop.*question)()]() mutable {
          answer.Set(std::move(result));
        });
      });
      results.push_back(co_await answer);
    }
    co_return results;
  }

 private:
  std::vector<std::unique_ptr<ReplicaLoop>> loops_;
};

}  // namespace roundel::node
