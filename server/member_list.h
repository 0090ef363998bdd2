#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "roundel/wire/catalog.pb.h"

namespace roundel::server {

// The members' addresses, in a file beside a node's store. A node that has lost its store finds the
// cluster by them, even if it is its own only seed or its seeds have all left.
class MemberList {
 public:
  explicit MemberList(const std::filesystem::path& data_dir);

  // The seeds, and then the other members. A damaged file lists none.
  std::vector<std::string> With(std::vector<std::string> seeds) const;
  // Writes the file only if the list has changed.
  void Save(const wire::Cluster& cluster);

 private:
  std::filesystem::path path_;
  // One address to a line.
  std::string lines_;
};

}  // namespace roundel::server
