#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace roundel::net::http {

// A message's header fields in their order, with names in lower case. They share one buffer, which
// Clear keeps, and a view of them lasts until the next change.
class Headers {
 public:
  struct Field {
    std::string_view name;
    std::string_view value;
  };

  void Add(std::string_view name, std::string_view value);
  void Clear();

  size_t size() const { return places_.size(); }
  Field operator[](size_t index) const;
  // The first value under a lower-case name.
  std::optional<std::string_view> Find(std::string_view name) const;

 private:
  struct Place {
    uint32_t start;
    uint32_t name_bytes;
    uint32_t value_bytes;
  };

  std::string text_;
  std::vector<Place> places_;
};

// An HTTP/1 request or response.
struct Message {
  // Of a request. The target is the path and query, as sent.
  std::string method;
  std::string target;
  // Of a response.
  int status = 0;

  bool is_http_1_0 = false;
  // Whether the sender will use the connection again.
  bool keep_alive = true;
  Headers headers;
  std::string body;
};

}  // namespace roundel::net::http
