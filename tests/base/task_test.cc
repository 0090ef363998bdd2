#include "base/task.h"

#include <gmock/gmock.h>

namespace roundel {
namespace {

Task<int> Doubled(Eventual<int>& input) { co_return 2 * co_await input; }

Task<> CollectDoubles(std::vector<Eventual<int>>& inputs, std::vector<int>& output) {
  std::vector<Task<int>> tasks;
  tasks.reserve(inputs.size());
  for (Eventual<int>& input : inputs) tasks.push_back(Doubled(input));
  output = co_await WhenAll(std::move(tasks));
}

TEST(Task, WhenAllKeepsOrderWhicheverFinishesFirst) {
  std::vector<Eventual<int>> inputs(3);
  std::vector<int> output;
  TaskScope scope;
  inputs[1].Set(2);
  scope.Spawn(CollectDoubles(inputs, output));
  inputs[2].Set(3);
  EXPECT_EQ(scope.running(), 1);
  inputs[0].Set(1);
  EXPECT_THAT(output, testing::ElementsAre(2, 4, 6));
  EXPECT_EQ(scope.running(), 0);
}

Task<> Hold(std::shared_ptr<int> held, Eventual<int>& never) { *held = co_await Doubled(never); }

TEST(Task, AScopeFreesTheTasksThatItAbandons) {
  const auto held = std::make_shared<int>();
  Eventual<int> never;
  {
    TaskScope scope;
    scope.Spawn(Hold(held, never));
    EXPECT_EQ(held.use_count(), 2);
  }
  EXPECT_EQ(held.use_count(), 1);
}

}  // namespace
}  // namespace roundel
