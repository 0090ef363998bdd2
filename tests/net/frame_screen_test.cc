#include "net/grpc/frame_screen.h"

#include <gtest/gtest.h>

#include <random>

#include "tests/net/http2_client.h"

namespace roundel::net {
namespace {

TEST(FrameScreen, TakesOutOnlyFramesForUnopenedStreamsHoweverTheBytesAreCut) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::string sent = NGHTTP2_CLIENT_MAGIC;
    std::string expected = sent;
    for (int stream = 1; stream < 40; stream += 2) {
      // A payload that looks like frames must not be taken for them.
      const std::string stray = Frame(NGHTTP2_RST_STREAM, 0, stream + 2, BigEndian(8)) +
                                Frame(NGHTTP2_WINDOW_UPDATE, 0, stream + 4, BigEndian(1));
      const std::string sound = Frame(NGHTTP2_HEADERS, 0, stream, stray.substr(random() % 27)) +
                                Frame(NGHTTP2_WINDOW_UPDATE, 0, 0, BigEndian(1)) +
                                Frame(NGHTTP2_DATA, 0, stream + 2, std::string(random() % 300, 3)) +
                                Frame(NGHTTP2_RST_STREAM, 0, stream, BigEndian(8));
      sent += random() % 2 == 0 ? sound : sound + stray;
      expected += sound;
    }
    FrameScreen screen;
    std::string passed;
    const auto collect = [&](std::string_view piece) { return passed += piece, true; };
    for (size_t at = 0; at < sent.size();) {
      const std::string piece = sent.substr(at, random() % (2U << random() % 10));
      ASSERT_TRUE(screen.Pass(piece, collect));
      at += piece.size();
    }
    EXPECT_EQ(passed, expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace roundel::net
