#pragma once

#include <map>
#include <string>

namespace roundel::node {

// Makes the remove_tags and then the add_tags of a change to a table or a scaling target. Its tags
// stay in the order of their keys.
void ChangeTags(const auto& change, auto& owner) {
  std::map<std::string, std::string> tags;
  for (const auto& tag : owner.tags()) tags[tag.key()] = tag.value();
  for (const std::string& key : change.remove_tags()) tags.erase(key);
  for (const auto& tag : change.add_tags()) tags[tag.key()] = tag.value();
  owner.clear_tags();
  for (const auto& [key, value] : tags) {
    auto& tag = *owner.add_tags();
    tag.set_key(key);
    tag.set_value(value);
  }
}

}  // namespace roundel::node
