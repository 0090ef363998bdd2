# cmake -DFILES=LIST -DOUT=SOURCE -P embed.cmake writes the definition for files.h. They are text.
set(source [[
#include "router/console/files.h"

#include <array>

std::span<const roundel::router::console::File> roundel::router::console::Files() {
  static constexpr std::array kFiles{
]])
foreach(path ${FILES})
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND source "      File{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUT} "${source}  };\n  return kFiles;\n}\n")
