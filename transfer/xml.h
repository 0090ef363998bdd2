// As much of XML as S3's answers use.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>
#include <vector>

namespace roundel::transfer {

struct XmlElement {
  bool operator==(const XmlElement&) const = default;

  // That of the first child of this name, and empty if there is none.
  std::string TextOf(std::string_view child) const;

  std::string name;
  // All that stands directly in it, with references replaced.
  std::string text;
  std::vector<XmlElement> children;
};

// Gives the root. It passes over attributes, comments and the declaration, and refuses a DOCTYPE,
// elements that are nested over 16 deep, and more than 100,000 of them.
absl::StatusOr<XmlElement> ParseXml(std::string_view document);
// For use between tags.
std::string XmlEscaped(std::string_view text);

}  // namespace roundel::transfer
