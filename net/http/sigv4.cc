#include "net/http/sigv4.h"

#include <absl/strings/ascii.h>
#include <fmt/compile.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "net/http/text.h"

namespace roundel::net::http {
namespace {

using std::chrono::sys_seconds;

// Clients choose the scope, so they could fill any cache.
constexpr size_t kMaxCachedKeys = 64;

void AppendEncoded(std::string& out, std::string_view text) {
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.' || c == '~') {
      out += c;
    } else {
      out += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
}

// Percent-encodes `text` in the one way that signatures allow, however it was encoded before.
std::string Reencoded(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  std::string out;
  AppendEncoded(out, PercentDecode(spaced));
  return out;
}

// The path is encoded on top of the encoding that it was sent in.
void AppendCanonicalPath(std::string& out, std::string_view path) {
  const bool ends_in_slash = path.ends_with('/');
  std::vector<std::string_view> segments;
  while (!path.empty()) {
    const std::string_view segment = TakeUntil(path, '/');
    if (segment == "..") {
      if (!segments.empty()) segments.pop_back();
    } else if (!segment.empty() && segment != ".") {
      segments.push_back(segment);
    }
  }
  for (const std::string_view segment : segments) AppendEncoded(out += '/', segment);
  if (segments.empty() || ends_in_slash) out += '/';
}

void AppendCanonicalQuery(std::string& out, std::string_view query) {
  std::vector<std::pair<std::string, std::string>> parameters;
  while (!query.empty()) {
    std::string_view value = TakeUntil(query, '&');
    if (value.empty()) continue;
    const std::string_view name = TakeUntil(value, '=');
    parameters.emplace_back(Reencoded(name), Reencoded(value));
  }
  std::ranges::sort(parameters);
  for (const auto& [name, value] : parameters) out += fmt::format("{}={}&", name, value);
  if (!parameters.empty()) out.pop_back();
}

// Each run of blanks becomes one space.
void AppendCanonicalValue(std::string& out, std::string_view value) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  while (true) {
    const auto* word_end = std::ranges::find_if(value, is_blank);
    out.append(value.begin(), word_end);
    value = {std::find_if_not(word_end, value.end(), is_blank), value.end()};
    if (value.empty()) return;
    out += ' ';
  }
}

void AppendCanonicalHeader(std::string& out, const Headers& headers, std::string_view name) {
  out.append(name) += ':';
  bool first = true;
  for (size_t i = 0; i < headers.size(); ++i) {
    if (headers[i].name != name) continue;
    if (!std::exchange(first, false)) out += ',';
    AppendCanonicalValue(out, headers[i].value);
  }
  out += '\n';
}

void AppendCanonicalRequest(std::string& out, const Message& request, const Digest& body,
                            const SigningTerms& terms) {
  out.append(request.method) += '\n';
  std::string_view query = request.target;
  const std::string_view path = TakeUntil(query, '?');
  // S3 alone signs the path as it is sent, since "a//b" and "a/b" are two objects.
  if (terms.scope.ends_with("/s3/aws4_request")) {
    out += path;
  } else {
    AppendCanonicalPath(out, path);
  }
  AppendCanonicalQuery(out += '\n', query);
  out += '\n';
  for (std::string_view names = terms.signed_headers; !names.empty();) {
    AppendCanonicalHeader(out, request.headers, TakeUntil(names, ';'));
  }
  out.append("\n").append(terms.signed_headers).append("\n");
  out += terms.unsigned_payload ? kUnsignedPayload : body.hex().view();
}

}  // namespace

std::string FormatTimestamp(sys_seconds time) {
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(midnight);
  const std::chrono::hh_mm_ss clock(time - midnight);
  return fmt::format(FMT_COMPILE("{:04}{:02}{:02}T{:02}{:02}{:02}Z"), static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count());
}

std::optional<sys_seconds> ParseTimestamp(std::string_view text) {
  const auto fits = [](char c, char wanted) {
    return wanted == '0' ? absl::ascii_isdigit(c) : c == wanted;
  };
  if (!std::ranges::equal(text, std::string_view("00000000T000000Z"), fits)) return std::nullopt;
  const auto number = [text](size_t start, size_t digits) {
    int value = 0;
    std::from_chars(text.data() + start, text.data() + start + digits, value);
    return value;
  };
  const auto date = std::chrono::year(number(0, 4)) / number(4, 2) / number(6, 2);
  const std::chrono::hours hour(number(9, 2));
  const std::chrono::minutes minute(number(11, 2));
  const std::chrono::seconds second(number(13, 2));
  if (!date.ok() || hour.count() > 23 || minute.count() > 59 || second.count() > 59) {
    return std::nullopt;
  }
  return std::chrono::sys_days(date) + hour + minute + second;
}

Digest::Hex Signer::Sign(const Message& request, const Digest& body, const SigningTerms& terms) {
  text_.clear();
  AppendCanonicalRequest(text_, request, body, terms);
  const Digest canonical = Sha256(text_);

  text_.assign(kSigningAlgorithm) += '\n';
  text_.append(terms.timestamp) += '\n';
  text_.append(terms.scope) += '\n';
  text_.append(canonical.hex().view());
  return KeyFor(terms.scope).Of(text_).hex();
}

Hmac& Signer::KeyFor(std::string_view scope) {
  const auto found = keys_.find(absl::string_view(scope.data(), scope.size()));
  if (found != keys_.end()) return found->second;

  Hmac key("AWS4" + secret_key_);
  for (std::string_view parts = scope; !parts.empty();) {
    key = Hmac(key.Of(TakeUntil(parts, '/')).view());
  }
  if (keys_.size() == kMaxCachedKeys) keys_.clear();
  return keys_.emplace(std::string(scope), std::move(key)).first->second;
}

}  // namespace roundel::net::http
