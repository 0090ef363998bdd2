#include "base/budget.h"

#include <gtest/gtest.h>

namespace roundel {
namespace {

TEST(Budget, LendsOnlyWhatIsLeft) {
  Budget budget(10);
  Budget::Share first(budget);
  EXPECT_TRUE(first.Resize(6));
  {
    Budget::Share second(budget);
    EXPECT_FALSE(second.Resize(5));
    EXPECT_TRUE(second.Resize(4));
    EXPECT_FALSE(first.Resize(7));
    EXPECT_EQ(budget.used(), 10);
  }
  EXPECT_TRUE(first.Resize(10));
}

TEST(Budget, APartCountsAgainstTheWhole) {
  Budget whole(10);
  Budget part(8, &whole);
  Budget::Share other(whole);
  Budget::Share share(part);
  other.Force(5);
  EXPECT_FALSE(share.Resize(6));
  EXPECT_TRUE(share.Resize(5));
  share.MoveTo(whole);
  EXPECT_EQ(part.used(), 0);
  EXPECT_EQ(whole.used(), 10);
}

}  // namespace
}  // namespace roundel
