#include "net/address.h"

#include <gmock/gmock.h>

#include "base/status.h"

namespace roundel::net {
namespace {

TEST(Address, ParsesAndClassifies) {
  struct Case {
    const char* text;
    Address address;
    bool loopback;
    bool wildcard;
  };
  for (const Case& c : std::vector<Case>{
           {"127.0.0.1:8001", {"127.0.0.1", 8001}, true, false},
           {"127.9.9.9:0", {"127.9.9.9", 0}, true, false},
           {"LocalHost:65535", {"LocalHost", 65535}, true, false},
           {"[::1]:1", {"::1", 1}, true, false},
           {"[::ffff:127.0.0.1]:1", {"::ffff:127.0.0.1", 1}, true, false},
           {"0.0.0.0:1", {"0.0.0.0", 1}, false, true},
           {"0:1", {"0", 1}, false, true},
           {"[::]:1", {"::", 1}, false, true},
           {"192.0.2.1:1", {"192.0.2.1", 1}, false, false},
           {"[2001:db8::1]:1", {"2001:db8::1", 1}, false, false},
           {"127.0.0.1.example:1", {"127.0.0.1.example", 1}, false, false},
           {"localhost.example:1", {"localhost.example", 1}, false, false},
           {"node_1-a:1", {"node_1-a", 1}, false, false},
       }) {
    SCOPED_TRACE(c.text);
    const absl::StatusOr<Address> address = ParseAddress(c.text);
    ASSERT_TRUE(address.ok()) << address.status();
    EXPECT_EQ(*address, c.address);
    EXPECT_EQ(address->ToString(), c.text);
    EXPECT_EQ(address->IsLoopback(), c.loopback);
    EXPECT_EQ(address->IsWildcard(), c.wildcard);
  }
}

TEST(Address, NamesWhatIsWrong) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "no port"},
           {"host", "no port"},
           {"[::1]", "no port"},
           {":80", "no host"},
           {"[]:80", "no host"},
           {"host:", "0 to 65535"},
           {"host:65536", "0 to 65535"},
           {"host:-1", "0 to 65535"},
           {"host:80x", "0 to 65535"},
           {"::1:80", "in brackets"},
           {"[host]:80", "no IPv6"},
           {"[1:2]:80", "no IPv6"},
           {"http://host:80", "scheme"},
           {"a b:80", "neither a name"},
           {std::string(300, 'a') + ":80", "neither a name"},
       }) {
    EXPECT_THAT(std::string(MessageOf(ParseAddress(text).status())), testing::HasSubstr(cause))
        << text;
  }
}

}  // namespace
}  // namespace roundel::net
