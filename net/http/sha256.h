#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string_view>

struct evp_mac_ctx_st;

namespace roundel::net::http {

struct Digest {
  static constexpr size_t kBytes = 32;

  struct Hex {
    std::string_view view() const { return {digits.data(), digits.size()}; }
    std::array<char, 2 * kBytes> digits;
  };

  std::string_view view() const { return {reinterpret_cast<const char*>(bytes.data()), kBytes}; }
  // In lower case.
  Hex hex() const;

  std::array<unsigned char, kBytes> bytes;
};

// Any thread may call it.
Digest Sha256(std::string_view text);

// HMAC-SHA256 under one key, which is prepared once. For one thread.
class Hmac {
 public:
  explicit Hmac(std::string_view key);

  Digest Of(std::string_view text);

 private:
  std::unique_ptr<evp_mac_ctx_st, void (*)(evp_mac_ctx_st*)> context_;
};

// The time that this takes does not depend on where the two differ.
bool EqualSecrets(std::string_view a, std::string_view b);

}  // namespace roundel::net::http
