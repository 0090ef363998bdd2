#include <gmock/gmock.h>
#include <google/protobuf/wrappers.pb.h>
#include <zlib.h>

#include <random>

#include "net/grpc/wire.h"
#include "tests/net/http2_client.h"

namespace roundel::net {
namespace {

std::string Deflated(const std::string& plain) {
  uLongf size = compressBound(plain.size());
  std::string deflated(size, '\0');
  compress(reinterpret_cast<Bytef*>(deflated.data()), &size,
           reinterpret_cast<const Bytef*>(plain.data()), plain.size());
  deflated.resize(size);
  return deflated;
}

absl::StatusOr<std::string> TakeOne(std::string_view encoding, const std::string& bytes) {
  Deframer deframer;
  deframer.SetEncoding(encoding);
  deframer.Add(bytes);
  return deframer.Take();
}

TEST(GrpcWire, ReadsTimeouts) {
  EXPECT_EQ(ParseGrpcTimeout("2H"), 2h);
  EXPECT_EQ(ParseGrpcTimeout("3M"), 3min);
  EXPECT_EQ(ParseGrpcTimeout("04S"), 4s);
  EXPECT_EQ(ParseGrpcTimeout("5m"), 5ms);
  EXPECT_EQ(ParseGrpcTimeout("99999999u"), 99'999'999us);
  EXPECT_EQ(ParseGrpcTimeout("0n"), 0ns);
  EXPECT_EQ(ParseGrpcTimeout("99999999H"), 365 * 24h);
  for (const char* bad : {"", "S", "1", "1s", "-1S", "1.5S", "1SS", "99999999999999999999999n"}) {
    EXPECT_EQ(ParseGrpcTimeout(bad), std::nullopt) << bad;
  }
}

TEST(GrpcWire, EncodesAnyTextAsAHeader) {
  EXPECT_EQ(PercentEncode("a b: ~"), "a b: ~");
  EXPECT_EQ(PercentEncode(" 5%\r\né\x7f "), "%205%25%0D%0A%C3%A9%7F%20");
  EXPECT_EQ(UnpaddedBase64("\xfb\xff"), "+/8");
  EXPECT_EQ(UnpaddedBase64("abc"), "YWJj");
}

TEST(GrpcWire, FramesAMessage) {
  google::protobuf::StringValue message;
  EXPECT_EQ(Framed(message), std::string(5, '\0'));
  message.set_value(std::string(300, 'x'));
  EXPECT_EQ(Framed(message), Prefixed(message.SerializeAsString()));
}

TEST(Deframer, GivesTheSameMessagesHoweverTheBytesAreCut) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::string> sent(random() % 20);
    std::string bytes;
    for (std::string& message : sent) {
      message.resize(random() % (1U << random() % 12));
      for (char& c : message) c = static_cast<char>(random());
      bytes += random() % 4 == 0 ? Prefixed(Deflated(message), 1) : Prefixed(message);
    }
    Deframer deframer;
    deframer.SetEncoding("deflate");
    std::vector<std::string> taken;
    for (size_t at = 0; at < bytes.size() || deframer.ready();) {
      const std::string piece = bytes.substr(at, random() % (2U << random() % 13));
      deframer.Add(piece);
      at += piece.size();
      while (deframer.ready() && random() % 3 > 0) taken.push_back(deframer.Take().value());
    }
    EXPECT_EQ(taken, sent) << "seed " << seed;
    EXPECT_EQ(deframer.held(), 0) << "seed " << seed;
  }
}

TEST(Deframer, RefusesALongMessageFromItsPrefixOrAsItInflates) {
  const std::string longest(Deframer::kMaxMessageBytes, 'x');
  EXPECT_TRUE(TakeOne("identity", Prefixed(longest)).value() == longest);
  EXPECT_TRUE(TakeOne("deflate", Prefixed(Deflated(longest), 1)).value() == longest);
  const std::string longer = longest + "x";
  EXPECT_TRUE(IsResourceExhausted(TakeOne("identity", Prefixed(longer).substr(0, 5)).status()));
  EXPECT_TRUE(IsResourceExhausted(TakeOne("deflate", Prefixed(Deflated(longer), 1)).status()));
}

TEST(Deframer, RefusesCompressionThatItCannotUndo) {
  const std::string deflated = Deflated("some text");
  EXPECT_TRUE(IsUnimplemented(TakeOne("snappy", Prefixed(deflated, 1)).status()));
  EXPECT_EQ(TakeOne("snappy", Prefixed("plain")).value(), "plain");
  EXPECT_TRUE(IsInternal(TakeOne("identity", Prefixed(deflated, 1)).status()));
  EXPECT_TRUE(IsInternal(TakeOne("deflate", Prefixed(deflated, 2)).status()));
  for (const std::string& damaged : {deflated.substr(0, 9), deflated + "x", std::string("junk")}) {
    EXPECT_TRUE(IsInternal(TakeOne("deflate", Prefixed(damaged, 1)).status()));
  }
}

}  // namespace
}  // namespace roundel::net
