// Files that are read and written whole, such as keys and certificates.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace roundel::server {

// Fails with NotFound if there is no such file.
absl::StatusOr<std::string> ReadSmallFile(const std::filesystem::path& path);

// The last keeps the owner, the group and the mode of the file that is replaced.
enum class Readers : uint8_t { kOwner, kEveryone, kAsBefore };
// Replaces the file whole or not at all, and syncs it.
absl::Status WriteSmallFile(const std::filesystem::path& path, std::string_view text,
                            Readers readers);

}  // namespace roundel::server
