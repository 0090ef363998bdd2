#pragma once

#include <span>
#include <string_view>

namespace roundel::router::console {

struct File {
  std::string_view name;
  std::string_view text;
};

// The files of web/, which embed.cmake builds into the binary.
std::span<const File> Files();

}  // namespace roundel::router::console
