// Parsing and signing. tests/system/test_http.py has the server's rules.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <string>
#include <vector>

#include "net/http/parser.h"
#include "net/http/sigv4.h"
#include "net/http/text.h"
#include "router/http/authorization.h"
#include "router/http/verifier.h"

namespace roundel::router::http {
namespace {

using net::http::Message;
using net::http::Parser;
using net::http::ParseTimestamp;
using net::http::Sha256;
using State = Parser::State;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kSecret = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY";
constexpr const char* kTime = "20150830T123600Z";

// Feeds `bytes` in pieces until they end or the parser objects, and returns the whole messages.
std::vector<Message> Feed(Parser& parser, std::string_view bytes, size_t piece) {
  std::vector<Message> messages;
  while (!bytes.empty() && parser.unfinished()) {
    const size_t count = bytes.copy(parser.space().data(), std::min(piece, parser.space().size()));
    bytes.remove_prefix(count);
    for (parser.Received(count); parser.state() == State::kDone; parser.Next()) {
      messages.push_back(parser.message());
    }
  }
  return messages;
}

Message RequestOf(const std::string& head) {
  Parser parser(Parser::Kind::kRequests, 0);
  return Feed(parser, head + "\r\n\r\n", head.size()).at(0);
}

TEST(Text, DecodesOnlyWholeEscapes) {
  EXPECT_EQ(net::http::PercentDecode("a%20b%c3%A9%25%00"), std::string("a b\xc3\xa9%\0", 7));
  for (const char* plain : {"", "%", "%4", "%4g", "%-1", "%+1", "100% +", "%%"}) {
    EXPECT_EQ(net::http::PercentDecode(plain), plain);
  }
}

TEST(Parser, FindsTheSameMessagesHoweverTheBytesArrive) {
  const std::string bytes =
      "POST /a HTTP/1.1\r\nX-Name:  one \r\nContent-Length: 3\r\n\r\nabc\r\n"
      "PUT /b HTTP/1.1\r\nTransfer-Encoding: Chunked\r\n\r\n"
      "2;x=y\r\nde\r\n1\r\nf\r\n0\r\nX-Name: trailer\r\n\r\n"
      "GET / HTTP/1.0\r\n\r\n";
  for (size_t piece = 1; piece <= bytes.size(); ++piece) {
    Parser parser(Parser::Kind::kRequests, 3);
    std::vector<std::string> seen;
    for (const Message& message : Feed(parser, bytes, piece)) {
      seen.push_back(fmt::format("{} {} {} {} {}", message.method, message.target, message.body,
                                 message.headers.Find("x-name").value_or("-"), message.keep_alive));
    }
    ASSERT_THAT(seen, ElementsAre("POST /a abc one true", "PUT /b def - true", "GET /  - false"))
        << piece;
  }
}

TEST(Parser, TakesAnEmptyChunkedBodyHoweverItArrives) {
  for (const char* body : {"0\r\n\r\n", "00\r\n\r\n", "0\r\nA: b\r\n\r\n"}) {
    const std::string bytes =
        fmt::format("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{}", body);
    for (size_t piece = 1; piece <= bytes.size(); ++piece) {
      Parser parser(Parser::Kind::kRequests, 0);
      ASSERT_EQ(Feed(parser, bytes, piece).size(), 1) << body << piece;
    }
  }
}

TEST(Parser, BoundsAHeadHoweverItArrives) {
  std::string lines = "GET / HTTP/1.1\r\n";
  while (lines.size() < Parser::kMaxHeadBytes - 100) lines += "A: b\r\n";
  lines += "Z: ";
  lines.resize(Parser::kMaxHeadBytes - 4, 'z');
  for (const size_t piece : {1, 7, 1000, 100'000}) {
    Parser parser(Parser::Kind::kRequests, 0);
    EXPECT_EQ(Feed(parser, lines + "\r\n\r\n", piece).size(), 1) << piece;
    EXPECT_EQ(Feed(parser, lines + "z\r\n\r\n", piece).size(), 0) << piece;
    EXPECT_EQ(parser.state(), State::kHeadTooLarge) << piece;
  }
}

TEST(Parser, LetsAClosedConnectionEndOnlyAResponseOfNoLength) {
  for (const auto& [length, end] :
       {std::pair("", State::kDone), std::pair("Content-Length: 3\r\n", State::kMalformed)}) {
    Parser parser(Parser::Kind::kResponses, 10);
    Feed(parser, fmt::format("HTTP/1.1 200 OK\r\n{}\r\nab", length), 5);
    parser.ReceivedEnd();
    EXPECT_EQ(parser.state(), end);
    EXPECT_EQ(parser.message().body, "ab");
  }
}

// The expected signatures are botocore's.
TEST(Signer, AgreesWithAwsAfterAnyOtherScopes) {
  const auto cases = std::to_array<std::pair<const char*, const char*>>({
      {"POST /", "f2f64ac7dc8f6f6421140efcd87e61550cb920ea94ee7a161746bae91a0161ef"},
      {"GET //a%20b/./c/../d/", "0bea484409b93bed9423422992d45ad78ad82e49c3973c6ccbd084a43be00b4c"},
      {"POST /?z=1&a=%2F&a=&b", "5a8ebb0886c60821029ecd2f46e47aed960d10bcfccd859738dc63d0ce580086"},
  });
  net::http::Signer signer(kSecret);
  for (int other = 0; other < 100; ++other) {
    for (const auto& [start, expected] : cases) {
      const Message request = RequestOf(
          fmt::format("{} HTTP/1.1\r\nHost: h\r\nNote: a \t b\r\nUnsigned: x\r\nnote: c", start));
      const auto sign = [&](const std::string& region) {
        const std::string scope = fmt::format("20150830/{}/dynamodb/aws4_request", region);
        return std::string(signer.Sign(request, Sha256("{}"), {kTime, scope, "host;note"}).view());
      };
      ASSERT_NE(sign(std::to_string(other)), expected);
      ASSERT_EQ(sign("us-east-1"), expected) << start;
    }
  }
}

TEST(Timestamp, IsARealMomentInOneFormat) {
  EXPECT_EQ(ParseTimestamp(kTime)->time_since_epoch(), 1'440'938'160s);
  EXPECT_EQ(net::http::FormatTimestamp(*ParseTimestamp("20240229T235959Z")), "20240229T235959Z");
  for (const char* text : {"", "20230229T000000Z", "20231301T000000Z", "20230101T240000Z",
                           "20230101T006000Z", "2023-01-01T00:00Z", "20230101T000000Zx"}) {
    EXPECT_EQ(ParseTimestamp(text), std::nullopt) << text;
  }
}

// The error's name and message, or "OK", for a request that is signed at kTime.
std::string Verdict(Duration clock_ahead, const std::string& scope,
                    const std::string& date_header = std::string("X-Amz-Date: ") + kTime) {
  Message request = RequestOf("POST / HTTP/1.1\r\nHost: h\r\nX-Amz-Target: t\r\n" + date_header);
  const auto signature =
      net::http::Signer(kSecret).Sign(request, Sha256(""), {kTime, scope, "host;x-amz-target"});
  request.headers.Add(
      "Authorization",
      fmt::format("AWS4-HMAC-SHA256 Credential=id/{},SignedHeaders=host;x-amz-target Signature={}",
                  scope, signature.view()));
  const absl::StatusOr<Authorization> parsed = ParseAuthorization(request.headers);
  const absl::Status status =
      parsed.ok() ? Verifier({"id", kSecret})
                        .Verify(request, Sha256(""), *parsed, *ParseTimestamp(kTime) + clock_ahead)
                  : parsed.status();
  if (status.ok()) return "OK";
  return fmt::format("{}: {}", SignatureErrorName(status), std::string(status.message()));
}

TEST(Verifier, AllowsFifteenMinutesEitherWay) {
  const std::string scope = "20150830/anywhere/dynamodb/aws4_request";
  EXPECT_EQ(Verdict(15min, scope), "OK");
  EXPECT_EQ(Verdict(-15min, scope), "OK");
  EXPECT_EQ(Verdict(15min + 1s, scope),
            "InvalidSignatureException: Signature expired: 20150830T123600Z is now earlier than "
            "20150830T123601Z (20150830T125101Z - 15 min.)");
  EXPECT_EQ(Verdict(-15min - 1s, scope),
            "InvalidSignatureException: Signature not yet current: 20150830T123600Z is still later "
            "than 20150830T123559Z (20150830T122059Z + 15 min.)");
  EXPECT_EQ(Verdict(0s, scope, "Date: Sun, 30 Aug 2015 12:36:00 GMT"), "OK");
  EXPECT_THAT(Verdict(0s, scope, "Date: infinite-future"), HasSubstr("ISO-8601"));
  EXPECT_THAT(Verdict(0s, scope, "Other: x"), HasSubstr("either a 'X-Amz-Date' or a 'Date'"));
}

TEST(Verifier, RefusesAKeyThatWasDerivedForAnotherScope) {
  EXPECT_THAT(Verdict(0s, "20150829/r/dynamodb/aws4_request"), HasSubstr("Date in Credential"));
  EXPECT_THAT(Verdict(0s, "20150830/r/s3/aws4_request"), HasSubstr("correct service"));
  EXPECT_THAT(Verdict(0s, "20150830/r/dynamodb/other"), HasSubstr("valid terminator"));
  EXPECT_THAT(Verdict(0s, "20150830/dynamodb/aws4_request"), HasSubstr("exactly 5"));
}

}  // namespace
}  // namespace roundel::router::http
