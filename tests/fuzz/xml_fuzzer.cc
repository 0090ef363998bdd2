// The input is an answer of S3's.
#include <string>

#include "base/check.h"
#include "tests/fuzz/fuzz.h"
#include "transfer/xml.h"

namespace roundel {
namespace {

std::string ToXml(const transfer::XmlElement& element) {
  std::string text = "<" + element.name + ">" + transfer::XmlEscaped(element.text);
  for (const transfer::XmlElement& child : element.children) text += ToXml(child);
  return text + "</" + element.name + ">";
}

}  // namespace

void Fuzz(std::string_view input) {
  const absl::StatusOr<transfer::XmlElement> root = transfer::ParseXml(input);
  if (root.ok()) CHECK(transfer::ParseXml(ToXml(*root)) == root, "writing it changed it");
}

}  // namespace roundel
