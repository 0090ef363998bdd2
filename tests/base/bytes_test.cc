#include "base/bytes.h"

#include <gtest/gtest.h>

namespace roundel {
namespace {

TEST(Bytes, ReadsBackWhatWasAppendedAndRefusesEveryTruncation) {
  std::string bytes;
  AppendFixed64(bytes, 0x0102030405060708);
  AppendVarint(bytes, UINT64_MAX);
  AppendSized(bytes, "abc");
  EXPECT_EQ(bytes.substr(0, 3), "\1\2\3");

  ByteReader whole(bytes);
  EXPECT_EQ(whole.Fixed64(), 0x0102030405060708);
  EXPECT_EQ(whole.Varint(), UINT64_MAX);
  EXPECT_EQ(whole.Sized(), "abc");
  EXPECT_TRUE(whole.ok() && whole.at_end());

  for (size_t size = 0; size < bytes.size(); ++size) {
    ByteReader cut(std::string_view(bytes).substr(0, size));
    cut.Fixed64();
    cut.Varint();
    cut.Sized();
    EXPECT_FALSE(cut.ok()) << size;
  }
}

TEST(Bytes, PrefixEndCarriesPastTheHighestByte) {
  EXPECT_EQ(PrefixEnd("ab"), "ac");
  EXPECT_EQ(PrefixEnd("a\x7f"), "a\x80");
  EXPECT_EQ(PrefixEnd("a\xff\xff"), "b");
  EXPECT_EQ(PrefixEnd("\xff"), "");
}

}  // namespace
}  // namespace roundel
